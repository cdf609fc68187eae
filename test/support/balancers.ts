// Real load balancers before some servers, set up as the manual says.
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { once } from "node:events";
import { join } from "node:path";
import { programs } from "./programs.js";
import { defer, freePort, launch, tempDirectory, until } from "./resources.js";

async function start(program, argsFor, configFor) {
  const port = await freePort();
  const folder = tempDirectory();
  const file = join(folder, "config");
  writeFileSync(file, configFor(`127.0.0.1:${port}`, folder));
  const running = launch(program, argsFor(file, folder));
  await until(async () => {
    if (!running.alive) throw new Error(running.stderr);
    const socket = connect(port, "127.0.0.1");
    defer(() => socket.destroy());
    return (await once(socket, "connect")) && socket.end();
  }, 10_000);
  return { address: `127.0.0.1:${port}`, running };
}

/** It balances each call. It has no health checks, so it goes on sending calls to a frozen server. */
export const nginx = (servers) =>
  start(
    programs.nginx,
    (file, folder) => ["-c", file, "-p", folder, "-e", "stderr"],
    (address, folder) => `
      daemon off; master_process off; pid ${folder}/pid;
      events { worker_connections 4096; }
      http {
        access_log off;
        ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${folder};`).join("")}
        upstream ticketd {
          ${servers.map((server) => `server ${server.address} max_fails=0;`).join("\n")}
          keepalive 64;
        }
        server {
          listen ${address} http2;
          client_max_body_size 0;
          http2_max_concurrent_streams 1000;
          location / { grpc_pass grpc://ticketd; }
        }
      }\n`,
  );

/** It balances each connection. It has no health checks either. */
export const haproxy = (servers) =>
  start(
    programs.haproxy,
    (file) => ["-db", "-f", file],
    (address) => `
      global
        maxconn 1000
      listen ticketd
        mode tcp
        bind ${address}
        balance roundrobin
        timeout connect 1s
        timeout client 1m
        timeout server 1m
        retries 2
        option redispatch 1
        ${servers.map((server, at) => `server s${at} ${server.address}`).join("\n")}\n`,
  );
