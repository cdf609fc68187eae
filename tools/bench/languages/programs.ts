// The measured programs. Each does its work once for each kind that it is given, "ticketd" or
// "baseline", and prints the kind and a figure.
import { BARE_ENV, built, java, python, typescript } from "../../../test/languages/built.js";
import { mustRun } from "../../../test/support/resources.js";

export const PREFETCHES = {
  Python: python("tools/bench/languages/prefetch.py"),
  Go: [built("go-prefetch")],
  Java: java("PrefetchRate"),
};

/** Each inserts orders of four lines each, in one transaction. */
export const ORMS = {
  Django: python("tools/bench/languages/insert_django.py"),
  SQLAlchemy: python("tools/bench/languages/insert_sqlalchemy.py"),
  Hibernate: java("InsertHibernate"),
};

/** Each numbers a batch of documents for each scope that it is given, in the place of a kind. */
export const BILLING_JOBS = {
  TypeScript: typescript("tools/bench/languages/number-documents.ts"),
  Python: python("tools/bench/languages/number_documents.py"),
  Go: [built("go-number-documents")],
  Java: java("NumberDocuments"),
};

/** Resolves to the figures of each kind, in order. */
export async function measure([command, ...args], inputs, kinds) {
  const output = await mustRun(command, [...args, ...inputs, ...kinds], { env: BARE_ENV });
  const figures = { ticketd: [], baseline: [] };
  for (const [, kind, figure] of output.matchAll(/^(ticketd|baseline) (\S+)$/gm)) {
    figures[kind].push(Number(figure));
  }
  return figures;
}
