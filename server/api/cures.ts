// A problem names its command bare. Whoever shows it adds the flags that reach this cluster.
import { resolve } from "node:path";
import { shellWord } from "../core/protocol/sequence-problems.js";
import { redact } from "../system/redact.js";

export interface CureFlags {
  /** For the commands that talk to Postgres. */
  readonly nodes?: readonly string[];
  /** For those that talk to servers. */
  readonly servers?: readonly string[];
}

const COMMAND = /`(ticketd (?:(node|migrate|check|init)|sequence|number)\b[^`]*)`/g;

export function withFlags(text: string, { nodes = [], servers = [] }: CureFlags): string {
  return text.replace(COMMAND, (_, command: string, ofNodes?: string) => {
    const flags = (ofNodes ? nodes : servers).map(quotedIfNeeded);
    return `\`${[command, ...flags].join(" ")}\``;
  });
}

export function quotedIfNeeded(word: string): string {
  return /^[\w@:,./=-]+$/.test(word) ? word : shellWord(word);
}

export function fileFlag(flag: string, path: string | undefined): string[] {
  return path ? [flag, resolve(path)] : [];
}

/** A password is shown as PASSWORD. A URL whose parameters are in disguise is not shown at all. */
export function urlFlags(urls: readonly string[] = []): string[] {
  const shown = (url: string) =>
    /[?&][^=]*%/.test(url) ? "URL" : redact(url.trim()).replaceAll("***", "PASSWORD");
  return urls.flatMap((url) => ["--db", shown(url)]);
}
