// `ticketd/testing`: a client for tests, which needs no server.
import * as v from "valibot";
import { sequenceOf, type SequenceOptions } from "../admin/definition.js";
import { Client } from "../client.js";
import { checkOptions, optionsOf } from "../common/option-checks.js";
import { settingsOf } from "../options.js";
import { FakeChannel } from "./fake-channel.js";
import { FakeServer } from "./fake-server.js";

export interface FakeClientOptions {
  /** Besides `default`: what `admin.createSequence` takes, or the name of an auto-increment one. */
  sequences?: readonly (string | SequenceOptions)[];
}

export interface FakeClient extends Client {
  /** While it is on, every call that needs a server fails at once with NO_SERVER, and takes nothing. */
  setOutage(on: boolean): void;
}

const FAKE = optionsOf({
  sequences: v.optional(
    v.message(
      v.array(v.union([v.string(), v.looseObject({})])),
      'must be a list such as ["orders", { name: "invoices", gapless: {} }]',
    ),
  ),
});

/** The real client, on a server in its own memory. Every such client gives the same IDs. */
export function createFakeClient(options: FakeClientOptions = {}): FakeClient {
  checkOptions(FAKE, options);
  const definitions = (options.sequences ?? []).map((one) =>
    sequenceOf(typeof one === "string" ? { name: one, autoIncrement: {} } : one),
  );
  const server = new FakeServer(definitions);
  // No connection is made to this address.
  const client = new Client(settingsOf({ servers: ["0.0.0.0"] }), () => new FakeChannel(server));
  return Object.assign(client, { setOutage: (on: boolean) => void (server.outage = on) });
}
