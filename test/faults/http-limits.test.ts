// Callers that misbehave, on raw HTTP/1.1. Each is bounded, and a good caller is served beside it.
import { once } from "node:events";
import { connect as connectTcp } from "node:net";
import { afterEach, beforeAll, describe, expect, test } from "vitest";
import { Fleet, times } from "../support/fleet.js";
import { idsIn, post } from "../support/http.js";
import { serve } from "../support/in-process.js";
import { programs } from "../support/programs.js";
import { defer, freePort, until } from "../support/resources.js";

const head = (path, ...headers) =>
  [`POST ${path} HTTP/1.1`, "host: localhost", ...headers, "", ""].join("\r\n");
const NEXT = "/ticketd.v1.IdService/Next";
const AS_JSON = "content-type: application/json";

describe.skipIf(!programs.postgres || process.platform !== "linux")("the HTTP port", () => {
  let fleet, server, address;
  beforeAll(async () => {
    address = `127.0.0.1:${await freePort()}`;
    fleet = await Fleet.start({ nodes: 1, servers: 1, args: ["--rest-listen", address] });
    [server] = fleet.servers;
  });
  const expectServed = async () =>
    expect(idsIn(await post(address, "/v1/next/orders?count=5000"))).toHaveLength(5000);
  afterEach(async () => {
    await expectServed();
    expect(server.memoryMb("VmHWM")).toBeLessThan(400);
  });

  function open(text = "", at = address) {
    const socket = connectTcp(at.split(":")[1], "127.0.0.1").on("error", () => {});
    defer(() => socket.destroy());
    socket.write(text);
    return socket;
  }

  /** All that the server says before it closes the connection. */
  function answerOn(socket) {
    let text = "";
    socket.on("data", (chunk) => (text += chunk));
    return new Promise((resolve) => socket.once("close", () => resolve(text)));
  }

  test("refuses large headers, and large bodies whether or not they say their size", async () => {
    const padded = open(head("/v1/next/orders", `padding: ${"x".repeat(8200)}`));
    expect(await answerOn(padded)).toMatch(/^HTTP\/1.1 431/);
    const megabyte = `100000\r\n${" ".repeat(2 ** 20)}\r\n`;
    const sockets = [
      open(head(NEXT, AS_JSON, "content-length: 10000000000")),
      open(head(NEXT, AS_JSON, "transfer-encoding: chunked") + megabyte.repeat(50)),
      ...(await times(2, () =>
        open(head("/v1/next/orders", "transfer-encoding: chunked") + "1\r\n \r\n".repeat(262_145)),
      )),
    ];
    for (const [answer] of await Promise.all(sockets.map((socket) => once(socket, "data")))) {
      expect(String(answer)).toMatch(/^HTTP\/1.1 413.*REQUEST_TOO_LARGE/s);
    }
  });

  test("ends senders that are silent or slow, and serves others meanwhile", async () => {
    const starts = [
      "",
      "POST /v1/next/orders HTTP/1.1\r\npadding: ",
      head(NEXT, AS_JSON, "content-length: 16000"),
    ];
    const sockets = await times(300, (at) => open(starts[at % 3]));
    const trickle = setInterval(
      () => sockets.forEach((socket, at) => at % 3 && socket.write("x")),
      500,
    );
    defer(() => clearInterval(trickle));
    const answers = Promise.all(sockets.map(answerOn));
    await expectServed();
    // A reset may overtake the answer to one that is still writing.
    expect(new Set((await answers).map((text) => text.slice(0, 12)).filter(Boolean))).toEqual(
      new Set(["HTTP/1.1 408"]),
    );
  });

  test("draws no further for a caller that pipelines large batches and never reads", async () => {
    const issued = () => server.metric('ticketd_ids_issued_total{sequence="default"');
    const socket = open(head("/v1/next/default?count=100000").repeat(100));
    await once(socket, "readable");
    await expectServed();
    // The kernel's buffers take a few answers of 2 MB.
    expect(await issued()).toBeLessThan(2e6);
  });

  test("closes a connection that pipelines without end", async () => {
    const answers = await answerOn(open(head("/v1/next/orders").repeat(1000)));
    expect(answers.split("200 OK").length).toBeLessThan(1000);
  });

  test("gives back the room of large batches whose callers have left", async () => {
    const sockets = await times(20, () => open(head("/v1/next/orders?count=100000").repeat(3)));
    await Promise.race(sockets.map((socket) => once(socket, "readable")));
    expect((await post(address, "/v1/next/orders")).status).toBe(200);
    for (const socket of sockets) socket.destroy();
    await until(async () => (await server.metric("ticketd_waiting_requests")) === 0);
    expect(idsIn(await post(address, "/v1/next/orders?count=100000"))).toHaveLength(100_000);
  });

  test("closes the connection after the ten thousandth, and serves those before it", async () => {
    const sockets = [];
    const isServed = (socket) =>
      new Promise((resolve) => {
        socket.once("data", () => resolve(true)).once("close", () => resolve(false));
        socket.write(head("/v1/next/orders"));
      });
    let served = 0;
    // In steps, so as to stay within the kernel's backlog.
    while (sockets.length < 10_100) {
      const step = await times(100, () => open());
      sockets.push(...step);
      served += (await Promise.all(step.map(isServed))).filter(Boolean).length;
    }
    expect(served).toBeGreaterThan(9900);
    expect(served).toBeLessThanOrEqual(10_000);
    expect(await isServed(sockets[9000])).toBe(true);
    expect(await fleet.client.next("orders")).toBeTypeOf("bigint");
    for (const socket of sockets) socket.resetAndDestroy();
    await until(() => post(address, "/v1/next/orders"));
  });

  test("asks a connection to close once it has reached its age", async () => {
    const { restAddress } = await serve({
      db: fleet.urls,
      restListen: 0,
      maxConnectionAgeMs: 1000,
    });
    const socket = open("", restAddress);
    await until(async () => {
      socket.write(head("/v1/next/orders"));
      return /^HTTP\/1.1 200.*Connection: close/s.test(await once(socket, "data"));
    });
  });
});
