// A sequence's template and its key. They travel in its settings, which servers and commands of
// every release pass on whole.

export interface Text {
  readonly template: string;
  /** The key of its secret, in hex. It goes into no log, page or error. */
  readonly secret?: string;
  /** Some node may lack it, so it may yet be lost, and no text is made with it. */
  readonly pending?: true;
}

/** One that is in use is never lost or replaced. Otherwise `preferred` goes first. As `kept_text()`. */
export function keptText(preferred: Text | undefined, other: Text | undefined): Text | undefined {
  return !preferred || (preferred.pending && other && !other.pending) ? other : preferred;
}
