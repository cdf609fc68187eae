import { isDeepStrictEqual } from "node:util";
import {
  AdminServiceService as admin,
  IdServiceService as ids,
  NumberServiceService as numbers,
  Sequence,
} from "../../proto/index.js";
import { decodeSnowflake } from "../codec/snowflake.js";
import { idsOf } from "../common/blocks/block.js";
import { TicketdError } from "../common/errors.js";
import { DEFAULT_SEQUENCE } from "../common/limits.js";
import { FakeLedger } from "./fake-ledger.js";
import { FakeSequence } from "./fake-sequence.js";

interface ServedMethod<Request, Response> {
  readonly path: string;
  readonly requestDeserialize: (bytes: Buffer) => Request;
  readonly responseSerialize: (response: Response) => Buffer;
}

function served<Request, Response>(
  { path, requestDeserialize, responseSerialize }: ServedMethod<Request, Response>,
  handle: (request: Request) => NoInfer<Response>,
): [string, (bytes: Buffer) => Buffer] {
  return [path, (bytes) => responseSerialize(handle(requestDeserialize(bytes)))];
}

/** One item of a batch, which fails by itself. */
function item<Result>(work: () => Result) {
  try {
    return work();
  } catch (error) {
    const { code, reason, message } = error as TicketdError;
    return { error: { code, reason, message } };
  }
}

const notFaked = (what: string) =>
  new TicketdError("INVALID_ARGUMENT", `a fake client has no ${what}. Use startServer`);

/** The calls that an application makes, answered from memory. */
export class FakeServer {
  outage = false;
  readonly #sequences = new Map<string, FakeSequence>();
  readonly #ledgers = new Map<string, FakeLedger>();
  readonly #methods = new Map([
    served(ids.nextText, ({ sequence: name, count = 1 }) => {
      const sequence = this.sequence(name);
      const drawn = idsOf(sequence.draw(count).blocks);
      return { ids: drawn.map((id) => ({ id, text: sequence.template.format(id) })) };
    }),
    served(ids.toText, (request) => {
      const { template } = this.sequence(request.sequence);
      return { texts: request.ids.map((one) => template.format(one.id, one)) };
    }),
    served(ids.parseText, ({ sequence, texts, scope }) => {
      const { template } = this.sequence(sequence);
      const parse = (text: string) => item(() => ({ parsed: template.parse(text, { scope }) }));
      return { results: texts.map(parse) };
    }),
    served(ids.decode, ({ sequence, id }) => decodeSnowflake(id, this.sequence(sequence).layout())),
    served(numbers.assignBatch, ({ requests }) => ({
      results: requests.map((one) =>
        item(() => ({ entry: this.#ledger(one.sequence).assign(one) })),
      ),
    })),
    served(numbers.findNumber, (query) => ({ entry: this.#ledger(query.sequence).find(query) })),
    served(numbers.lastNumber, (query) => ({ entry: this.#ledger(query.sequence).last(query) })),
    served(admin.importNumbers, ({ name, entries, dryRun }) => ({
      sequence: this.sequence(name).definition,
      imported: this.#ledger(name).import(entries, dryRun),
      changes: { items: [] },
    })),
    served(numbers.listNumbers, (page) => this.#ledger(page.sequence).list(page)),
    served(admin.createSequence, ({ sequence, past, secret, dryRun }) => {
      if (dryRun || past !== undefined) throw notFaked("dryRun or past");
      return { sequence, created: this.#create(sequence as Sequence, secret) };
    }),
    served(admin.getSequence, ({ name, includeSecret }) => {
      const { definition, secret } = this.sequence(name);
      return { sequence: definition, secret: includeSecret ? secret : undefined };
    }),
    served(admin.listSequences, () => ({
      sequences: [...this.#sequences.keys()].sort().map((name) => this.sequence(name).definition),
      nextPageToken: "",
    })),
  ]);

  constructor(definitions: readonly Sequence[]) {
    for (const definition of definitions) this.#create(definition);
    if (this.#sequences.has(DEFAULT_SEQUENCE)) return;
    this.#create(Sequence.fromPartial({ name: DEFAULT_SEQUENCE, snowflake: {} }));
  }

  sequence(name: string): FakeSequence {
    const sequence = this.#sequences.get(name);
    if (sequence) return sequence;
    throw new TicketdError(
      "UNKNOWN_SEQUENCE",
      `there is no sequence "${name}". Add it to the sequences of createFakeClient`,
    );
  }

  answer(path: string, request: Buffer): Buffer {
    const method = this.#methods.get(path);
    if (method) return method(request);
    throw notFaked(path.slice(path.lastIndexOf("/") + 1));
  }

  /** Returns false if it was there. */
  #create(definition: Sequence, secret?: Buffer): boolean {
    const { name } = definition;
    const earlier = this.#sequences.get(name);
    if (earlier && !isDeepStrictEqual(earlier.definition, definition)) {
      throw new TicketdError("DEFINITION_DIFFERS", `sequence "${name}" has another definition`);
    }
    if (!earlier) this.#sequences.set(name, new FakeSequence(definition, secret));
    return !earlier;
  }

  #ledger(name: string): FakeLedger {
    const ledger = this.#ledgers.get(name) ?? new FakeLedger(this.sequence(name));
    this.#ledgers.set(name, ledger);
    return ledger;
  }
}
