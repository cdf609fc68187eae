// `ticketd/server`: a server inside your own process.
export type { Log } from "./core/runtime.js";
export type { CallerOptions, ReloadOptions, ServerOptions, TlsOptions } from "./options.js";
export { type RunningServer, startServer } from "./start-server.js";
