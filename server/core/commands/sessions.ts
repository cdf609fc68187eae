import { messageOf } from "../../../client/common/errors.js";
import type { Answer, NodeLink, NodeState, Phase } from "../protocol/node.js";
import type { Database, Session } from "../protocol/session.js";

const INSUFFICIENT_PRIVILEGE = "42501";

/** A database that a command has reached. Every statement of the command goes through here. */
export class NodeSession {
  readonly address: string;
  state: NodeState;
  readonly session: Session;
  /** Every database that the command has reached, this one too. */
  beside: readonly NodeSession[] = [];
  readonly link: NodeLink = {
    read: (statement) => this.run(statement),
    write: (statement) => this.run(statement),
  };

  constructor(address: string, session: Session, state: NodeState) {
    this.address = address;
    this.session = session;
    this.state = state;
  }

  get nodeId(): string | undefined {
    return this.state.enrollment?.nodeId;
  }

  get phase(): Phase | undefined {
    return this.state.enrollment?.phase;
  }

  get fenced(): boolean {
    return this.state.enrollment?.fenced ?? false;
  }

  async run<T>(statement: (session: Session) => Promise<T>): Promise<T> {
    try {
      return await statement(this.session);
    } catch (cause) {
      const isDenied = (cause as { code?: string }).code === INSUFFICIENT_PRIVILEGE;
      const cure = isDenied
        ? "Its role needs CREATE on the database, and to own the schema ticketd. "
        : "";
      throw new Error(
        `${this.address}: ${messageOf(cause)}. ${cure}It is safe to run the command again`,
        {
          cause,
        },
      );
    }
  }

  write<T extends object>(statement: (session: Session) => Answer<T>): Promise<T> {
    return this.run(async (session) => {
      const answer = await statement(session);
      if (!("refused" in answer)) return answer;
      throw new Error(`it changed while the command ran, and refused (${answer.refused})`);
    });
  }

  async reread(): Promise<void> {
    this.state = await this.run((session) => session.describe());
  }
}

export interface Unreachable {
  readonly address: string;
  readonly failure: string;
}

/** One for each database named, in order. URLs that reach one database share one `NodeSession`. */
export type Contact = NodeSession | Unreachable;

export function reachedOf(contacts: readonly Contact[]): NodeSession[] {
  return [...new Set(contacts.filter((contact) => contact instanceof NodeSession))];
}

export function statesOf(contacts: readonly Contact[]): NodeState[] {
  return reachedOf(contacts).map(({ state }) => state);
}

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
  try {
    const contacts = await Promise.all(databases.map(contact));
    const nodes = reachedOf(contacts);
    const firstOf = (node: NodeSession) =>
      nodes.find((p) => p.state.instance === node.state.instance);
    const merged = contacts.map((c) => (c instanceof NodeSession ? (firstOf(c) ?? c) : c));
    for (const node of nodes) node.beside = reachedOf(merged);
    return await work(merged);
  } finally {
    for (const session of sessions) session.close();
  }
}
