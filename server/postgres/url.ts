import pg from "pg";

const FORM = "postgres://USER:PASSWORD@HOST:5432/DATABASE";

/**
 * Checks a database URL and returns `host:port/database`, the only form in which one is ever
 * printed. No message repeats any of the URL: in a malformed one, any part may be the password.
 */
export function addressOf(url: string): string {
  if (!/^postgres(ql)?:\/\//i.test(url)) throw new Error(`a database URL has the form ${FORM}`);
  if (/^[^/]*\/\/[^/?#]*[/?#].*@/.test(url)) {
    throw new Error(
      'a database URL has an "@" after its host. Percent-encode any "/", "?", "#" or "@" in the ' +
        "password, and separate several URLs with white space",
    );
  }
  if (/^[^/]*\/\/(.*@)?[^/@]*,[^@]*$/.test(url)) {
    throw new Error("a database URL names one host. Give each node a URL of its own");
  }
  try {
    const { host, port, database } = new pg.Client({ connectionString: url });
    return `${host.includes(":") && !host.startsWith("[") ? `[${host}]` : host}:${port}/${database ?? ""}`;
  } catch (cause) {
    const { syscall, message } = cause as NodeJS.ErrnoException;
    // Only a certificate file that cannot be read gives a message that is safe to pass on.
    const why = syscall ? message : `it must have the form ${FORM}`;
    // eslint-disable-next-line preserve-caught-error -- the cause may hold the password
    throw new Error(`a database URL cannot be read: ${why}`);
  }
}
