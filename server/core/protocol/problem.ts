// A problem is data, and becomes English here.
import { TicketdError } from "../../../client/common/errors.js";
import type { Reason } from "../../../client/common/reasons.js";
import { describeNodeProblem, type NodeProblem } from "./node-problem.js";
import { SEQUENCE_PROBLEMS } from "./sequence-problems.js";

type Kinds = typeof SEQUENCE_PROBLEMS;
type FiguresOf<Code extends keyof Kinds> = Parameters<Kinds[Code]["words"]>[0] & {
  /** What is wrong with the nodes behind it. It may quote Postgres, which may name any sequence. */
  readonly causes?: readonly NodeProblem[];
  /** The offsets of the nodes that are out, and that a change of the sequence must wait for. */
  readonly awaits?: readonly number[];
};

export type SequenceProblem = {
  [Code in keyof Kinds]: FiguresOf<Code> & {
    readonly code: Code;
    readonly severity: "blocking" | "warning";
    /** What a call fails with, if it is blocking. */
    readonly reason: Reason | undefined;
  };
}[keyof Kinds];

export type Problem = SequenceProblem | NodeProblem;

export function problem<Code extends keyof Kinds>(
  code: Code,
  figures: FiguresOf<Code>,
): SequenceProblem {
  const { severity, reason } = SEQUENCE_PROBLEMS[code];
  return { ...figures, code, severity, reason } as SequenceProblem;
}

/** The cause and the cure. */
export function describeProblem(found: Problem): string {
  if (!("severity" in found)) return describeNodeProblem(found);
  let words = SEQUENCE_PROBLEMS[found.code].words(found as never);
  if (found.awaits && words.includes("`ticketd sequence "))
    words += `. That needs every node, so first bring back or replace offset ${found.awaits.join(", ")}`;
  const causes = found.causes?.map(describeNodeProblem).join("; ");
  if (causes === undefined) return words;
  return causes ? `${words}: ${causes}` : `${words}. Run \`ticketd check\``;
}

/** What a call gets of a blocking problem. */
export class ProblemError extends TicketdError {
  readonly problem: SequenceProblem;

  constructor(found: SequenceProblem) {
    super(found.reason ?? "INTERNAL", describeProblem(found));
    this.problem = found;
  }
}
