// What a gapless sequence promises, as a pure function of what its callers saw.

const nameOf = ({ scope, period = "" }) => `scope "${scope}"${period && `, period ${period}`}`;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/**
 * Returns the faults of a history, a sentence each.
 *
 * - `calls`: each call that succeeded, retries too: `{ scope, key, period, number, startedAt, endedAt }`.
 *   `askedAt` is when the key was first asked for, if an earlier call failed. `storedDate` is the date that
 *   it was answered, and `imported` says that its number was not assigned, and so is in no order.
 * - `ledger`: the whole list, taken after the last call: `{ kind, scope, period, first, number, key }`.
 *   `kind` is "assigned" and `first` is `number` unless they are given.
 * - `mayBeLost(call)`: whether a majority was lost after it, so that its number may be listed as lost.
 */
export function judgeNumbers({ calls, ledger, start = 1n, mayBeLost = undefined }) {
  const entries = ledger.map((entry) => ({
    ...entry,
    kind: entry.kind ?? "assigned",
    first: entry.first ?? entry.number,
  }));
  return [
    ...faultsOfLedger(entries, start, mayBeLost),
    ...faultsOfAnswers(calls, entries, mayBeLost),
    ...faultsOfOrder(calls.filter(({ imported }) => !imported)),
  ];
}

/** None is missing, no number has two entries, and no key has two numbers. */
function* faultsOfLedger(entries, start, mayBeLost) {
  for (const [name, run] of groupBy(entries, nameOf)) {
    let next = start;
    for (const { kind, first, number, missing } of run) {
      if (first > next) yield `${name}: number ${next} is missing`;
      if (first < next) yield `${name}: number ${first} is listed twice, or out of order`;
      if (kind === "lost" && (missing || !mayBeLost))
        yield `${name}: number ${first} is missing, listed as lost`;
      next = number + 1n;
    }
  }
  const assigned = entries.filter(({ kind }) => kind === "assigned");
  for (const [name, same] of groupBy(assigned, ({ scope, key }) => `key "${key}" of "${scope}"`)) {
    if (same.length > 1) yield `${name} has two numbers: ${same.map(({ number }) => number)}`;
  }
}

/** Every answer is what the ledger says, so no two answers differ. */
function* faultsOfAnswers(calls, entries, mayBeLost) {
  const placeOf = (of) => `${nameOf(of)}: number ${of.number}`;
  const assigned = new Map(
    entries.filter((e) => e.kind === "assigned").map((e) => [placeOf(e), e]),
  );
  const lost = entries.filter(({ kind }) => kind === "lost");
  const isLost = (call) =>
    lost.some(
      (e) => nameOf(e) === nameOf(call) && e.first <= call.number && call.number <= e.number,
    );
  for (const [place, answers] of groupBy(calls, placeOf)) {
    const entry = assigned.get(place);
    const keys = new Set([...answers, ...(entry ? [entry] : [])].map(({ key }) => key));
    if (keys.size > 1) yield `${place} has two keys: ${[...keys]}`;
    const misdated =
      entry && answers.find(({ storedDate }) => storedDate && storedDate !== entry.date);
    if (misdated) yield `${place} has two dates: ${misdated.storedDate} and ${entry.date}`;
    if (entry || (answers.every((call) => mayBeLost?.(call)) && isLost(answers[0]))) continue;
    yield `${place} was given to key "${answers[0].key}", and is not in the ledger`;
  }
}

/** If one key's first call returned before another key was asked for, its number is lower. */
function* faultsOfOrder(calls) {
  for (const [name, run] of groupBy(calls, nameOf)) {
    const keys = [...groupBy(run, ({ number }) => number).values()].map((answers) => ({
      ...answers[0],
      askedAt: Math.min(...answers.map((call) => call.askedAt ?? call.startedAt)),
      endedAt: Math.min(...answers.map(({ endedAt }) => endedAt)),
    }));
    let lastAsked;
    for (const key of keys.sort((a, b) => (a.number < b.number ? -1 : 1))) {
      if (lastAsked && key.endedAt < lastAsked.askedAt) {
        yield `${name}: number ${key.number} was given before ${lastAsked.number} was asked for`;
      }
      if (!lastAsked || key.askedAt > lastAsked.askedAt) lastAsked = key;
    }
  }
}
