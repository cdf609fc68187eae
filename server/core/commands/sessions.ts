import { messageOf } from "../../../client/common/errors.js";
import { type Membership, offsetFor } from "../protocol/membership.js";
import { describeNodeProblem, type NodeProblem, READ_ONLY } from "../protocol/node-problem.js";
import type { Answer, NodeLink, NodeState, Phase, SequenceQuery } from "../protocol/node.js";
import { SCHEMA_VERSION } from "../protocol/node.js";
import type { SequenceRecord } from "../protocol/records.js";
import type { Database, Session } from "../protocol/session.js";
import type { Standing } from "../protocol/standing.js";
import type { Runtime } from "../runtime.js";
import { standingProblem } from "../standing/standing.js";

const INSUFFICIENT_PRIVILEGE = "42501";
const MIN_POSTGRES = 13;

/** A database that a command has reached. Every statement of the command goes through here. */
export class NodeSession {
  /** Every database that the command has reached, this one too. */
  beside: readonly NodeSession[] = [];
  readonly link: NodeLink = {
    read: (statement) => this.run(statement),
    write: (statement) => this.run(statement),
  };

  constructor(
    readonly address: string,
    readonly session: Session,
    public state: NodeState,
  ) {}

  get nodeId(): string | undefined {
    return this.state.enrollment?.nodeId;
  }

  get phase(): Phase | undefined {
    return this.state.enrollment?.phase;
  }

  get fenced(): boolean {
    return this.state.enrollment?.fenced ?? false;
  }

  get trusted(): boolean {
    return this.state.enrollment?.trusted ?? false;
  }

  /** The membership that it holds, whether or not that counts. */
  get held(): Membership | undefined {
    return this.state.enrollment?.membership;
  }

  /** The offset that it holds there, or is being recovered to. */
  offsetIn(membership: Membership | undefined): number | undefined {
    return membership && offsetFor(membership, this.nodeId);
  }

  async run<T>(statement: (session: Session) => Promise<T>): Promise<T> {
    try {
      return await statement(this.session);
    } catch (cause) {
      const isDenied = (cause as { code?: string }).code === INSUFFICIENT_PRIVILEGE;
      const cure = isDenied
        ? "Its role needs CREATE on the database, and to own the schema ticketd. "
        : "";
      const message = `${this.address}: ${messageOf(cause)}. ${cure}It is safe to run the command again`;
      throw new Error(message, { cause });
    }
  }

  write<T extends object>(statement: (session: Session) => Answer<T>): Promise<T> {
    return this.run(async (session) => {
      const answer = await statement(session);
      if (!("refused" in answer)) return answer;
      throw new Error(`it changed while the command ran, and refused (${answer.refused})`);
    });
  }

  sequences(query: SequenceQuery): Promise<SequenceRecord[]> {
    return this.run((session) => session.readSequences(query));
  }

  async reread(): Promise<void> {
    this.state = await this.run((session) => session.describe());
  }

  /** Reads its state again, and says how far its clock is ahead of this machine's. */
  async skewMs(runtime: Runtime): Promise<number> {
    const askedMs = runtime.wallMs();
    await this.reread();
    return this.state.clockMs - (askedMs + runtime.wallMs()) / 2;
  }

  /** Without `offset`, the node is taken at its own word. */
  problem(standing: Exclude<Standing, "active">, offset = this.offsetIn(this.held)): NodeProblem {
    return standingProblem(this, standing, offset, this.beside);
  }

  refusal(standing: Exclude<Standing, "active">, offset?: number): Error {
    return new Error(describeNodeProblem(this.problem(standing, offset)));
  }

  /** Refuses a database that no command may write to. */
  checkWritable(): void {
    const { address, state } = this;
    if (state.standby) throw this.refusal("standby");
    if (state.schemaVersion > SCHEMA_VERSION) throw this.refusal("new-schema");
    if (state.readOnly)
      throw new Error(describeNodeProblem({ code: "unwritable", address, why: READ_ONLY }));
  }

  /** Refuses a database that could lose commits unseen, unless the operator vouches for it. */
  async checkDurable(trusted = false): Promise<void> {
    const { postgresVersion = MIN_POSTGRES } = this.state;
    if (postgresVersion < MIN_POSTGRES) {
      throw new Error(
        `${this.address} runs Postgres ${postgresVersion}, and ticketd needs ${MIN_POSTGRES} or later. Upgrade it, or name another database`,
      );
    }
    this.checkWritable();
    if (trusted) return;
    if (!this.state.fsync) throw this.refusal("no-fsync");
    if (!(await this.run((session) => session.canReadTimeline())))
      throw this.refusal("no-timeline");
  }
}

export interface Unreachable {
  readonly address: string;
  readonly failure: string;
}

/** One for each database named, in order. URLs that reach one database share one `NodeSession`. */
export type Contact = NodeSession | Unreachable;

export function describeUnreachable({ address, failure }: Unreachable): string {
  return `${address} does not answer (${failure})`;
}

export function mustReach(contact: Contact): NodeSession {
  if (contact instanceof NodeSession) return contact;
  throw new Error(`${describeUnreachable(contact)}. Check the URL, and that Postgres is running`);
}

/** Connects to each database for as long as `work` runs. */
export async function withContacts<T>(
  databases: readonly Database[],
  work: (contacts: Contact[]) => Promise<T>,
): Promise<T> {
  const sessions: Session[] = [];
  const contact = async (database: Database): Promise<Contact> => {
    try {
      const session = await database.connect();
      sessions.push(session);
      return new NodeSession(database.address, session, await session.describe());
    } catch (error) {
      return { address: database.address, failure: messageOf(error) };
    }
  };
  const nodes: NodeSession[] = [];
  const merge = (one: Contact): Contact => {
    if (!(one instanceof NodeSession)) return one;
    const first = nodes.find(({ state }) => state.instance === one.state.instance);
    if (!first) nodes.push(one);
    one.beside = nodes;
    return first ?? one;
  };
  try {
    return await work((await Promise.all(databases.map(contact))).map(merge));
  } finally {
    for (const session of sessions) session.close();
  }
}
