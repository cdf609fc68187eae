// Plain JavaScript, since Jest loads it too.
import { once } from "node:events";
import { createServer } from "node:net";

/** `timers` is `vi` or `jest`. Resolves to what came of each step: mostly how many IDs it has by then. */
export async function useThroughFakeTimers({ createClient, startServer }, timers, fakeOptions) {
  const silent = createServer((socket) => socket.on("error", () => {}).unref());
  await once(silent.listen(0, "127.0.0.1"), "listening");
  const silentAddress = `127.0.0.1:${silent.address().port}`;
  const [clients, ids] = [[], new Set()];
  const connect = (...servers) => clients[clients.push(createClient({ servers })) - 1];
  const draw = async (client) => {
    const calls = Array.from({ length: 40 }, () => client.next("default", { timeoutMs: 30_000 }));
    for (const id of await Promise.all(calls)) ids.add(id);
    return ids.size;
  };

  timers.useFakeTimers(fakeOptions);
  const server = await startServer({ inMemory: true, listen: 0 });
  timers.useRealTimers();
  const client = connect(server.address);
  const before = await draw(client);

  timers.useFakeTimers(fakeOptions);
  const during = await draw(client);
  const status = (await client.admin.getStatus()).ready;
  // Only a timer can end this call.
  const unanswered = connect(silentAddress).next("default", { timeoutMs: 200 });
  const timedOut = await unanswered.catch(({ reason }) => reason);
  timers.useRealTimers();

  await draw(client);
  const after = await draw(connect(silentAddress, server.address));
  timers.useFakeTimers(fakeOptions);
  await Promise.all(clients.map((one) => one.close()));
  await server.close();
  timers.useRealTimers();
  silent.close();
  return { before, during, status, timedOut, after };
}
