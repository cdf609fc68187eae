/** Messages quote what was typed, and a secret may have been typed in the wrong place. */
export function redact(text: string): string {
  return text
    .replace(/(:\/\/[^\s:/]*:)\S*@/g, "$1***@")
    .replace(/(postgres(?:ql)?:\/\/[^\s:/]*:)(?!\*\*\*@|PASSWORD@)[^\s"']*/gi, "$1***")
    .replace(/(password=|'--?[\w-]+=)[^\s&']+/gi, "$1***");
}
