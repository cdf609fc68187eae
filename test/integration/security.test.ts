import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { Auth } from "../../server/api/auth.js";
import { isLoopback } from "../../server/listen.js";
import { selfSigned } from "../support/certificates.js";
import { connect, Fleet } from "../support/fleet.js";
import { serve, stubsOf } from "../support/in-process.js";
import { programs } from "../support/programs.js";
import { run, tempDirectory } from "../support/resources.js";
import { ticketd } from "../support/ticketd.js";

const CHANGE = ["advanceSequence", { name: "orders", past: 1n }];
const NEXT = ["next", { sequence: "orders" }];

test("with no admin token, changes work only on a server that listens on loopback", () => {
  const auth = new Auth({});
  const change = (address) => () => {
    auth.loopback = isLoopback(address);
    auth.require("admin", auth.identify("admin", undefined));
  };
  for (const address of ["127.0.0.1:1", "[::1]:1"]) expect(change(address)).not.toThrow();
  for (const address of ["0.0.0.0:1", "[::]:1", "10.127.0.1:1"]) {
    expect(change(address)).toThrow(expect.objectContaining({ code: 7, reason: "ADMIN_REQUIRED" }));
  }
});

describe.skipIf(!programs.postgres)("a guarded server", () => {
  let fleet;
  beforeAll(async () => void (fleet = await Fleet.start({ nodes: 1, servers: 1 })));

  test.each([
    [undefined, NEXT, { code: 16, reason: "TOKEN_MISSING" }],
    ["wrong", NEXT, { code: 16, reason: "TOKEN_WRONG" }],
    ["wrong", ["getStatus"], { code: 16 }],
    ["caller", NEXT, { id: expect.any(BigInt) }],
    ["caller", CHANGE, { code: 7, reason: "ADMIN_REQUIRED" }],
    ["admin", NEXT, { id: expect.any(BigInt) }],
    ["admin", CHANGE, { sequence: { name: "orders" } }],
  ])("answers the token %s on %o", async (token, request, answer) => {
    const server = await serve({ db: fleet.urls, tokens: ["caller"], adminTokens: ["admin"] });
    expect(await stubsOf(server, token).call(...request)).toMatchObject(answer);
  });

  test("takes two tokens from a file, rotates them on SIGHUP, and logs neither", async () => {
    const file = join(tempDirectory(), "tokens");
    writeFileSync(file, "old-secret\r\nnew-secret\r\n");
    const server = await fleet.addServer(["--token-file", file]);
    const [old, fresh] = ["old-secret", "new-secret"].map((token) => connect(server, { token }));
    expect(await old.next()).toBeLessThan(await fresh.next());
    for (const content of ["new-secret\n", ""]) {
      writeFileSync(file, content);
      await server.reload();
      await expect(old.next()).rejects.toMatchObject({ reason: "TOKEN_WRONG" });
      expect(await fresh.next()).toBeTypeOf("bigint");
    }
    expect(server.log).toMatch(/not reloaded: .* is empty/);
    expect(server.log).not.toMatch(/secret|s3cret/);
  });

  test.skipIf(!programs.grpcurl)("asks a token for reflection, and none for health", async () => {
    const { address } = await serve({ db: fleet.urls, tokens: ["caller"] });
    const grpcurl = (...args) => run(programs.grpcurl, ["-plaintext", ...args]);
    expect((await grpcurl(address, "list")).stderr).toMatch(/Unauthenticated/);
    const health = await grpcurl(
      "-protoset",
      "proto/gen/health.binpb",
      address,
      "grpc.health.v1.Health/Check",
    );
    expect(health.stdout).toContain('"SERVING"');
  });

  describe.skipIf(!programs.openssl)("with TLS", () => {
    let own, caller, stranger;
    beforeAll(async () => {
      [own, caller, stranger] = await Promise.all(
        ["server", "caller", "stranger"].map((name) => selfSigned(name)),
      );
    });
    const unreached = { code: 14, reason: "NO_SERVER" };

    test("serves by name and by address those who trust it, and no others", async () => {
      const { address } = await serve({ db: fleet.urls, tls: own });
      for (const server of [address, address.replace("127.0.0.1", "localhost")]) {
        expect(await connect(server, { tls: { ca: own.cert } }).next()).toBeTypeOf("bigint");
      }
      await expect(connect(address, { tls: true }).next()).rejects.toThrow(/self.signed/);
      await expect(connect(address).next()).rejects.toMatchObject(unreached);
    });

    test("is refused by a client if its certificate is for another name or address", async () => {
      const other = await selfSigned("other", "DNS:ticketd.invalid,IP:127.0.0.2");
      const { address } = await serve({ db: fleet.urls, tls: other });
      for (const server of [address, address.replace("127.0.0.1", "localhost")]) {
        const client = connect(server, { tls: { ca: other.cert } });
        await expect(client.next()).rejects.toThrow(/does not match certificate/);
      }
    });

    test("and a client authority, refuses a missing or foreign certificate", async () => {
      const flags = ({ certFile, keyFile }) => ["--tls-cert", certFile, "--tls-key", keyFile];
      const server = await fleet.addServer([...flags(own), "--tls-client-ca", caller.certFile]);
      for (const pair of [{}, stranger]) {
        const client = connect(server, { tls: { ca: own.cert, ...pair } });
        await expect(client.next()).rejects.toMatchObject(unreached);
      }
      const next = ["next", "--server", server.address, "--tls-ca", own.certFile, ...flags(caller)];
      expect(await ticketd(next)).toEqual({
        code: 0,
        stdout: expect.stringMatching(/^\d+\n$/),
        stderr: "",
      });
    });

    test("does not start with another certificate's key", async () => {
      const tls = { cert: own.cert, key: caller.key };
      await expect(serve({ db: fleet.urls, tls })).rejects.toThrow(/key must be the certificate's/);
    });
  });
});
