// etcd as a source of ordered numbers: the revision of a put.
import { setTimeout as sleep } from "node:timers/promises";
import { Etcd3 } from "etcd3";
import { times } from "../../test/support/fleet.js";
import { programs } from "../../test/support/programs.js";
import { defer, freePort, launch, tempDirectory, until } from "../../test/support/resources.js";

/** The client's own circuit breaker would add five seconds to an election. */
const NO_POLICY = { execute: (call) => call() };
/** A put that was sent on to a dead leader is lost, and etcd would say so only after seven seconds. */
const ATTEMPT_MS = 200;

class Member {
  constructor(name, url, peerUrl) {
    Object.assign(this, { name, url, peerUrl, directory: tempDirectory() });
    const faultHandling = { global: NO_POLICY, host: () => NO_POLICY };
    this.client = new Etcd3({ hosts: url, faultHandling });
    defer(() => this.client.close());
  }

  async start(members) {
    const flags = {
      name: this.name,
      "data-dir": this.directory,
      "listen-client-urls": this.url,
      "advertise-client-urls": this.url,
      "listen-peer-urls": this.peerUrl,
      "initial-advertise-peer-urls": this.peerUrl,
      "initial-cluster": members.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(),
    };
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    this.running = launch(programs.etcd, args);
    await until(() => this.running.stderr.includes("ready to serve client requests"));
    await until(() => this.next());
  }

  kill() {
    this.running.child.kill("SIGKILL");
    return this.running.exited;
  }

  async next(options) {
    return BigInt(
      (await this.client.kv.put({ key: Buffer.from("peer") }, options)).header.revision,
    );
  }

  /** Asks again and again for ten seconds, so that the wait is the election's and not a timeout's. */
  async nextWithRetries() {
    for (const endMs = Date.now() + 10_000; ; await sleep(20)) {
      try {
        return await this.next({ deadline: Date.now() + ATTEMPT_MS });
      } catch (error) {
        if (Date.now() > endMs) throw error;
      }
    }
  }
}

/** Three members on etcd's default settings. */
export async function startEtcd() {
  const url = async () => `http://127.0.0.1:${await freePort()}`;
  const members = await times(3, async (at) => new Member(`m${at}`, await url(), await url()));
  await Promise.all(members.map((member) => member.start(members)));
  const leader = () =>
    until(async () => {
      const states = await Promise.all(members.map(({ client }) => client.maintenance.status()));
      return members[states.findIndex(({ header, leader }) => header.member_id === leader)];
    });
  return { members, leader };
}
