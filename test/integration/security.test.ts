import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, writeFileSync } from "node:fs";
import { Agent } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { beforeAll, describe, expect, test } from "vitest";
import { Auth } from "../../server/api/auth.js";
import { isLoopback } from "../../server/transports/listen.js";
import { REGISTRY } from "../../server/transports/http/json-codec.js";
import { selfSigned } from "../support/certificates.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { HAS_CURL, post } from "../support/http.js";
import { serve, stubsOf } from "../support/in-process.js";
import { programs } from "../support/programs.js";
import { defer, freePort, run, tempDirectory } from "../support/resources.js";
import { ticketd } from "../support/ticketd.js";

const CHANGE = ["advanceSequence", { name: "orders", past: 1n }];
const NEXT = ["next", { sequence: "orders" }];
const pairOf = ({ cert, key }) => ({ cert, key });

test("with no admin token, changes work only on an embedded server that listens on loopback", () => {
  const auth = new Auth({});
  const change = (address) => () => {
    auth.local = isLoopback(address);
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

  test("reads its callers file again on SIGHUP, and logs who made a change", async () => {
    const file = join(tempDirectory(), "callers.yml");
    const entry = (token) => `shop:\n  tokens: [${token}]\n  sequences: [orders]\n  admin: true\n`;
    writeFileSync(file, entry("s3cret-old"));
    const server = await fleet.addServer(["--callers-file", file]);
    const [old, fresh] = ["s3cret-old", "s3cret-new"].map((token) => stubsOf(server, token).call);
    expect(await old(...NEXT)).toHaveProperty("id");
    for (const content of [entry("s3cret-new"), entry("*s3cret-old")]) {
      writeFileSync(file, content);
      await server.reload();
      expect((await old(...NEXT)).reason).toBe("TOKEN_WRONG");
      expect(await fresh(...CHANGE)).toHaveProperty("sequence");
    }
    expect(server.log).toMatch(/not reloaded: --callers-file, line 2/);
    expect(server.log).toMatch(/"caller":"shop".*"method":"AdvanceSequence".*"admin change"/);
    expect(server.log).not.toMatch(/s3cret/);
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
      const { address } = await serve({ db: fleet.urls, tls: pairOf(own) });
      for (const server of [address, address.replace("127.0.0.1", "localhost")]) {
        expect(await connect(server, { tls: { ca: own.cert } }).next()).toBeTypeOf("bigint");
      }
      await expect(connect(address, { tls: true }).next()).rejects.toThrow(/self.signed/);
      await expect(connect(address).next()).rejects.toMatchObject(unreached);
    });

    test("is refused by a client if its certificate is for another name or address", async () => {
      const other = await selfSigned("other", "DNS:ticketd.invalid,IP:127.0.0.2");
      const { address } = await serve({ db: fleet.urls, tls: pairOf(other) });
      for (const server of [address, address.replace("127.0.0.1", "localhost")]) {
        const client = connect(server, { tls: { ca: other.cert } });
        await expect(client.next()).rejects.toThrow(/does not match certificate/);
      }
    });

    test("and a client authority, refuses a missing or foreign certificate", async () => {
      const flags = ({ certFile, keyFile }) => ["--tls-cert", certFile, "--tls-key", keyFile];
      const server = await fleet.addServer([...flags(own), "--tls-client-ca", caller.certFile]);
      for (const pair of [{}, pairOf(stranger)]) {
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

    test.for([
      ["http", undefined],
      ["http", "s3cret-A"],
      ["https", undefined],
      ["https", "s3cret-A"],
    ])(
      "or without, gives curl and Connect IDs and errors: %s, token %s",
      async ([scheme, token], { skip }) => {
        if (!HAS_CURL) skip();
        const tls = scheme === "https" ? pairOf(own) : undefined;
        const server = await serve({
          db: fleet.urls,
          restListen: 0,
          tls,
          tokens: token && [token],
        });
        const baseUrl = `${scheme}://${server.restAddress}`;
        const nodeOptions = { ca: own.cert };
        const transport = createConnectTransport({
          baseUrl,
          httpVersion: "1.1",
          useBinaryFormat: false,
          nodeOptions,
        });
        const ids = createClient(REGISTRY.getService("ticketd.v1.IdService"), transport);
        const both = async (sequence, offered) => {
          const headers = offered ? { authorization: `Bearer ${offered}` } : {};
          const flags = offered ? ["--oauth2-bearer", offered] : [];
          const url = `${baseUrl}/v1/next/${sequence}`;
          const curl = await run("curl", [
            "-sXPOST",
            "-w%{http_code}",
            "--cacert",
            own.certFile,
            ...flags,
            url,
          ]);
          const answer = await ids.next({ sequence }, { headers }).catch((error) => error);
          return [curl.stdout, answer.id ?? answer.code];
        };
        const like = (pattern) => expect.stringMatching(pattern);
        expect(await both("orders", token)).toEqual([like(/^\d+\n200$/), like(/^\d+$/)]);
        expect(await both("nope", token)).toEqual([like(/"not_found".*\n404$/), Code.NotFound]);
        for (const offered of token ? [undefined, "s3cret-Z"] : []) {
          expect(await both("orders", offered)).toEqual([
            like(/"unauthenticated".*\n401$/),
            Code.Unauthenticated,
          ]);
        }
      },
    );

    test("serves a renewed certificate after SIGHUP, and drops no call", async () => {
      const [first, renewed] = await Promise.all([selfSigned("first"), selfSigned("renewed")]);
      const rest = `127.0.0.1:${await freePort()}`;
      const { certFile, keyFile } = first;
      const server = await fleet.addServer([
        "--tls-cert",
        certFile,
        "--tls-key",
        keyFile,
        "--rest-listen",
        rest,
      ]);
      const expiry = () => server.metric("ticketd_tls_certificate_expiry_timestamp_seconds");
      const endOf = ({ cert }) => Date.parse(new X509Certificate(cert).validTo) / 1000;
      const callerOf = ({ cert: ca }) => {
        const [client, agent] = [
          connect(server, { tls: { ca }, timeoutMs: 30_000 }),
          new Agent({ keepAlive: true }),
        ];
        defer(() => agent.destroy());
        return async () => {
          await client.next("orders");
          expect((await post(rest, "/v1/next/orders", { ca, agent })).status).toBe(200);
        };
      };
      // It trusts only the first certificate, so it can go on only if its connections do.
      const early = callerOf(first);
      await early();
      expect(await expiry()).toBe(endOf(first));

      copyFileSync(renewed.certFile, certFile);
      await server.reload();
      expect(server.log).toMatch(/not reloaded: .* key must be the certificate's/);
      await callerOf(first)();

      copyFileSync(renewed.keyFile, keyFile);
      let reloading = true;
      const reloaded = server.reload().finally(() => (reloading = false));
      while (reloading) await early();
      await reloaded;
      await early();
      await callerOf(renewed)();
      await expect(post(rest, "/v1/next/orders", { ca: first.cert })).rejects.toThrow(
        /self.signed/,
      );
      expect(await expiry()).toBe(endOf(renewed));
    });

    test("answers HTTP callers that end their side along with the request", async () => {
      const server = await serve({ db: fleet.urls, restListen: 0, tls: pairOf(own) });
      const request = "POST /v1/next/orders HTTP/1.1\r\nhost: localhost\r\n\r\n";
      const sockets = await times(10, async () => {
        const port = server.restAddress.split(":")[1];
        const socket = connectTls({ host: "127.0.0.1", port, ca: own.cert });
        socket.write(request);
        await once(socket, "data");
        return socket;
      });
      const answers = await Promise.all(sockets.map((socket) => text(socket.end(request))));
      expect(answers).toEqual(Array(10).fill(expect.stringMatching(/^HTTP\/1.1 200.*\n\d+\n$/s)));
      expect(new Set(answers.map((answer) => answer.split("\r\n").at(-1))).size).toBe(10);
    });

    test("asks HTTP callers for a certificate too, and takes a new authority", async () => {
      const tls = { cert: own.cert, key: own.key, clientCa: caller.cert };
      const server = await serve({ db: fleet.urls, restListen: 0, tls });
      const served = async ({ cert, key }) => {
        const outcomes = await Promise.allSettled([
          post(server.restAddress, "/v1/next/orders", { ca: own.cert, cert, key }),
          connect(server, { tls: { ca: own.cert, cert, key } }).next(),
        ]);
        return outcomes.filter(({ status }) => status === "fulfilled").length;
      };
      expect(await Promise.all([{}, caller, stranger].map(served))).toEqual([0, 2, 0]);
      await server.reload({ tls: { ...tls, clientCa: stranger.cert } });
      expect(await Promise.all([{}, caller, stranger].map(served))).toEqual([0, 0, 2]);
      await expect(server.reload({ tls: pairOf(own) })).rejects.toThrow(/takes a restart/);
    });

    test("does not start with another certificate's key", async () => {
      const tls = { cert: own.cert, key: caller.key };
      await expect(serve({ db: fleet.urls, tls })).rejects.toThrow(/key must be the certificate's/);
    });
  });
});
