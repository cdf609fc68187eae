// YAML in which every value is text, so that 04:00 is no count of minutes and 0123 keeps its digits.
import { isAlias, isNode, LineCounter, parseDocument, visit } from "yaml";

export type Yaml = ReturnType<typeof parseYaml>;

export function parseYaml(text: string, { uniqueKeys }: { uniqueKeys: boolean }) {
  const lineCounter = new LineCounter();
  const options = { schema: "failsafe", merge: false, prettyErrors: false };
  const document = parseDocument(text.replace(/\r(?!\n)/g, "\n"), {
    ...options,
    uniqueKeys,
    lineCounter,
  });
  // The library walks the whole document for each alias.
  const [anchored, targets] = [new Map<string, unknown>(), new Map<unknown, unknown>()];
  visit(document, {
    Node(_, node) {
      if (isAlias(node)) targets.set(node, anchored.get(node.source));
      else if (node.anchor) anchored.set(node.anchor, node);
    },
  });
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  return {
    document,
    lineAt,
    lineOf: (node: unknown) => lineAt(isNode(node) ? (node.range?.[0] ?? 0) : 0),
    /** What an alias stands for, which is undefined if it has no anchor. Any other node is itself. */
    resolve: (node: unknown) => (isAlias(node) ? targets.get(node) : node),
  };
}
