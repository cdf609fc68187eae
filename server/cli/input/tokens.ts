// Tokens as people save them: in quotes, under a heading, or copied with their header.
import { isToken } from "../../../client/common/limits.js";
import { isGuessable } from "../../api/guessable.js";
import { type Line, readLines } from "./text-file.js";
import { UsageError } from "./usage.js";

/** What stands before a token in a header, in YAML, or in a file of variables. */
const LABELS = [
  /^authorization:/i,
  /^(-|(admin.)?tokens?:)(\s|$)/i,
  /^(export\s+)?([A-Z]+_)*TOKEN=(?=.*[^=])/,
];
const QUOTED = /"([^"]*)"|'([^']*)'|“([^”]*)”/g;
/** All that a line of quoted tokens has outside its quotes. */
const PUNCTUATION = /^[\s,;[\]]*$/;
const HEADING = /^((ticketd|admin|api|caller)[ _-]?)*(token|secret|key|value)s?:?$/i;

/**
 * The tokens of `flag` and of its `-file` twin. Neither may be empty: that comes from an unset
 * variable, and would leave a server open.
 */
export function tokensOf(
  flag: string,
  given: string[] | undefined,
  file: string | undefined,
  warn: (message: string) => void,
): string[] {
  const tokens: Line[] = [];
  if (given) {
    tokens.push(...tokensIn({ text: given.join(" "), where: flag }));
    // The flag may repeat, so here a weak token beside another may be meant.
    if (tokens.length > 1) refuseLabels(tokens, endsInColon);
    if (tokens.length === 0)
      throw new UsageError(`${flag} is empty. Give a token, or leave it out`);
  }
  if (file !== undefined) tokens.push(...tokensInFile(`${flag}-file`, file, warn));
  for (const token of tokens) check(token, warn);
  return [...new Set(tokens.map(({ text }) => text))];
}

function tokensInFile(flag: string, path: string, warn: (message: string) => void): Line[] {
  const lines = readLines(flag, path)
    .map(tokensIn)
    .filter((words) => words.length > 0);
  const [first = [], second] = lines;
  if (!first[0]) throw new UsageError(`${flag}: ${path} holds no token`);
  if (second && HEADING.test(first.map(({ text }) => text).join(" "))) {
    warn(
      `${first[0].where} would be a guessable token, so it is skipped as a heading. ` +
        'Start the line with "#"',
    );
    lines.shift();
  }
  for (const words of lines)
    refuseLabels(words, (word) => endsInColon(word) || (words.length > 1 && isGuessable(word)));
  return lines.flat();
}

const endsInColon = (word: string) => word.endsWith(":");

/** A label that was taken for a token would let in anyone who guessed it. */
function refuseLabels(words: readonly Line[], isLabel: (word: string) => boolean): void {
  const at = words.findIndex(({ text }) => isLabel(text));
  if (at < 0) return;
  throw new UsageError(
    `${words[at]?.where ?? ""}: word ${at + 1} looks like a label or a note, and would count as a token. ` +
      'Take it out. In a file, a note starts with "#"',
  );
}

function tokensIn({ text, where }: Line): Line[] {
  const bare = LABELS.reduce((rest, label) => rest.replace(label, "").trim(), text.trim());
  const quoted = [...bare.matchAll(QUOTED)];
  if (PUNCTUATION.test(bare.replace(QUOTED, "").replace(/^bearer\s/i, ""))) {
    return quoted.flatMap((match) => tokensIn({ text: match.slice(1).join(""), where }));
  }
  return bare
    .split(/\s+/)
    .filter((word) => !/^bearer$/i.test(word))
    .map((word) => ({ text: word, where }));
}

function check({ text, where }: Line, warn: (message: string) => void): void {
  if (!isToken(text)) {
    throw new UsageError(`${where}: a token is 1 to 1024 printable ASCII characters`);
  }
  if (isGuessable(text)) {
    warn(
      `${where} has a guessable token. Make one with \`openssl rand -hex 24\`. ` +
        'In a file, start a heading or a note with "#"',
    );
  } else if (/[,;]/.test(text)) {
    warn(`${where}: its "," or ";" counts as part of the token. White space separates tokens`);
  }
}
