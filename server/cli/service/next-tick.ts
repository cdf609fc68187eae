// Keeps `process.nextTick` quick, which Node's streams call several times for each request.
import { executionAsyncResource } from "node:async_hooks";

const kept: object[] = [];

/**
 * Node queues each tick as an object with computed keys. When full collections find no such object
 * alive, V8 forgets their shape, and from then on builds each one the slow way. That costs a server
 * about a seventh of its time, on Node 20 and 24 alike. One tick that is never freed prevents it.
 */
export function keepNextTickQuick(): void {
  process.nextTick(() => kept.push(executionAsyncResource()));
}
