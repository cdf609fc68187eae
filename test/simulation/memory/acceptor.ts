import { isDeepStrictEqual } from "node:util";
import {
  ABANDONED_MS,
  JOURNAL_LENGTH,
  writesSlotOf,
} from "../../../server/core/protocol/acceptor.js";
import { isSameIdentity } from "../../../server/core/protocol/definition.js";
import { isUnpromised, versionOf } from "../../../server/core/protocol/ledger.js";
import { memberWithId } from "../../../server/core/protocol/membership.js";
import { SCHEMA_VERSION } from "../../../server/core/protocol/node.js";
import { refuse } from "./base.js";
import {
  entriesAsked,
  fullestIn,
  heldIn,
  inOrder,
  pageOf,
  pageScopesOf,
} from "../gapless-memory-reads.js";

const later = (a, b = "") => (a > b ? a : b);
const blankLedger = () => ({
  highestPromise: "",
  copiedPromise: "",
  era: 0,
  needsSchema: 0,
  cursors: {},
  scopes: new Map(),
  journal: [],
});
/** `batches` has the entries of the ledger, by the index of their batch. A settled proposal stays whole. */
const blankScope = () => ({ promised: "", proposal: undefined, own: false, batches: new Map() });
const isUnsettled = ({ proposal }) => proposal !== undefined && proposal.settled === undefined;
const scopesOf = (list) => list.map(({ scope }) => scope);

/** The functions of migrations/functions/ledger_*.sql. */
export const withAcceptor = (Base) =>
  class extends Base {
    /** By sequence. A backup needs a deep copy. */
    ledgers = new Map();

    /** Whether a copy is to pass over a conflict in this scope. */
    overlooks = () => false;

    keepsPromise(promised, ballot) {
      return promised <= ballot;
    }

    promise(request) {
      const { ballot, questions } = request;
      const { refused, ledger, receipt } = this.#enterRound(request);
      if (refused) return refuse(refused);
      for (const { scope } of questions) {
        const held = this.#scopeIn(ledger, scope);
        held.promised = later(held.promised, ballot);
      }
      return { ...this.#reportOn(request), receipt };
    }

    accept(request) {
      const { ballot, proposals, membership } = request;
      const { refused, ledger, receipt } = this.#enterRound(request);
      if (refused) return refuse(refused);
      ledger.era = Math.max(ledger.era, membership.orderedClosedVersion ?? 0);
      const promised = proposals.filter(({ scope }) =>
        this.keepsPromise(later(ledger.copiedPromise, ledger.scopes.get(scope)?.promised), ballot),
      );
      const conflicts = promised.filter(({ scope, batch, previous }) =>
        [batch, previous].some((one) => one && this.differs(ledger.scopes.get(scope), one)),
      );
      const isFresh = ({ scope, batch }) => {
        const held = ledger.scopes.get(scope) ?? blankScope();
        return held.promised !== ballot && !this.knowsKeyOf(held, batch);
      };
      const taken = promised.filter(
        (proposal) => !conflicts.includes(proposal) && (!isUnpromised(ballot) || isFresh(proposal)),
      );
      for (const proposal of taken) {
        const held = this.#scopeIn(ledger, proposal.scope);
        this.#take(held, proposal, true);
        this.writeDecided(held, proposal.previous);
      }
      this.#writeJournal(ledger, taken);
      const outbid = scopesOf(proposals.filter((proposal) => !taken.includes(proposal)));
      return { outbid, conflicts: scopesOf(conflicts).sort(), receipt };
    }

    knowsKeyOf({ batches }, { entries }) {
      const keys = new Set(entries.map(({ key }) => key));
      return [...batches.values()].some((stored) => stored.some(({ key }) => keys.has(key)));
    }

    settle(request) {
      const { refused, ledger, receipt } = this.#enterRound(request);
      if (refused) return refuse(refused);
      const [moved, conflicts] = [[], []];
      for (const { scope, ballot } of request.decided) {
        const held = ledger.scopes.get(scope);
        if (!held || !isUnsettled(held) || !this.isNamedBy(held.proposal, ballot)) continue;
        if (this.isBeforeClosing(ballot)) continue;
        if (this.differs(held, held.proposal.batch)) conflicts.push(scope);
        else moved.push(this.#settle(held));
      }
      this.#writeJournal(ledger, moved);
      return { conflicts, receipt };
    }

    isNamedBy(proposal, ballot) {
      return proposal.ballot === ballot;
    }

    isBeforeClosing(ballot) {
      return versionOf(ballot) < (this.row.membership.orderedClosedVersion ?? 0);
    }

    /** Whether the ledger gives one of the batch's numbers another entry. An import may lie on a run. */
    differs(held, { entries }) {
      const isRival = (a, b) =>
        a.number === b.number &&
        a.period === b.period &&
        !((a.imported || b.imported) && !(a.key && b.key)) &&
        !isDeepStrictEqual(a, b);
      for (const stored of held?.batches.values() ?? []) {
        if (stored !== entries && stored.some((a) => entries.some((b) => isRival(a, b))))
          return true;
      }
      return false;
    }

    writeDecided(held, batch) {
      if (batch && !held.batches.has(batch.index)) held.batches.set(batch.index, batch.entries);
    }

    readScopes(request) {
      return this.#refusalToRead(request) ?? this.#reportOn(request);
    }

    readHeads(request) {
      const { scopes } = this.#read(request);
      const names =
        request.scopes?.filter((scope) => scopes.has(scope)) ??
        [...scopes.keys()].filter((scope) => scope >= request.from).sort();
      const heads = names.slice(0, request.limit).map((scope) => {
        const held = scopes.get(scope);
        return { scope, accepted: held.proposal?.ballot ?? "", held: heldIn(held) };
      });
      return this.#refusalToRead(request) ?? { heads };
    }

    readPageScopes(request) {
      return this.#refusalToRead(request) ?? pageScopesOf(this.#read(request), request);
    }

    readEntries(request) {
      return this.#refusalToRead(request) ?? pageOf(this.#read(request), request);
    }

    readFullest({ periods }) {
      const fullest = periods.flatMap(({ sequence, period }) => {
        const place = fullestIn(this.ledgers.get(sequence) ?? blankLedger(), period);
        return place ? { sequence, ...place } : [];
      });
      return { fullest };
    }

    readUnsettled({ after, limit }) {
      const keyOf = ({ sequence, scope }) => `${sequence}\n${scope}`;
      const isAbandoned = (held) =>
        isUnsettled(held) && Math.abs(this.clockMs() - held.acceptedMs) >= ABANDONED_MS;
      const unsettled = [...this.ledgers]
        .flatMap(([sequence, { scopes }]) =>
          [...scopes].flatMap(([scope, held]) => (isAbandoned(held) ? { sequence, scope } : [])),
        )
        .filter((one) => !after || keyOf(one) > keyOf(after))
        .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
      return { unsettled: unsettled.slice(0, limit) };
    }

    hasUnsettled() {
      return this.readUnsettled({ limit: 1 }).unsettled.length > 0;
    }

    readBatches(request) {
      if (this.isTooOld(request)) return refuse("definition");
      const batches = [];
      let room = request.limit;
      for (const [finished, { scope, from, until }] of request.ranges.entries()) {
        const held = [...(this.#read(request).scopes.get(scope)?.batches ?? [])];
        for (const [index, entries] of held.sort(([a], [b]) => a - b)) {
          if (index < from || index >= until) continue;
          batches.push({ scope, index, entries });
          room -= entries.length;
          if (room <= 0) return { batches, finished };
        }
      }
      return { batches, finished: request.ranges.length };
    }

    readJournal(request) {
      const { after, limit } = request;
      const rows = this.#read(request).journal.filter(({ stamp }) => stamp >= after.stamp);
      if (rows[0]?.stamp !== after.stamp || rows[0].instance !== after.instance)
        return { page: null };
      const { stamp, instance } =
        rows.find((row) => row.stamp >= after.stamp + limit) ?? rows.at(-1);
      const written = rows.slice(1).flatMap((row) => (row.stamp <= stamp ? row.scopes : []));
      return { page: { scopes: [...new Set(written)].sort(), end: { stamp, instance } } };
    }

    describeLedger(request) {
      if (this.isTooOld(request)) return refuse("definition");
      if (!this.row || !this.#holds(request.definition)) return { state: null };
      const { era, highestPromise, cursors, journal } = this.#read(request);
      const last = journal.at(-1);
      const state = {
        nodeId: this.row.nodeId,
        instance: this.instance,
        joining: this.row.phase === "joining",
        era,
        highestPromise,
        cursors,
        ...(last && { end: { stamp: last.stamp, instance: last.instance } }),
      };
      return { state };
    }

    copyLedger(request) {
      const { promise, cursors } = request;
      const { refused, ledger } = this.#enterCopy(request);
      if (refused) return refuse(refused);
      const decided = [
        ...(request.batches ?? []),
        ...(request.proposals ?? []).flatMap((p) =>
          p.previous ? { ...p.previous, scope: p.scope } : [],
        ),
      ];
      const differing = decided.filter((one) => this.differs(ledger.scopes.get(one.scope), one));
      const conflicts = [...new Set(scopesOf(differing))]
        .filter((scope) => !this.overlooks(scope))
        .sort();
      const [batches, proposals] = [decided, request.proposals ?? []].map((list) =>
        list.filter(({ scope }) => !conflicts.includes(scope)),
      );
      for (const proposal of proposals) {
        const held = this.#scopeIn(ledger, proposal.scope);
        if (proposal.ballot > (held.proposal?.ballot ?? "")) this.#take(held, proposal, false);
      }
      for (const batch of batches) this.writeDecided(this.#scopeIn(ledger, batch.scope), batch);
      for (const { scope } of [...batches, ...proposals]) {
        const held = ledger.scopes.get(scope);
        const stored = isUnsettled(held) && held.batches.get(held.proposal.batch.index);
        if (stored && this.isSameBatch(stored, held.proposal.batch.entries)) this.#settle(held);
      }
      this.#writeJournal(ledger, [...batches, ...proposals]);
      ledger.needsSchema = Math.max(ledger.needsSchema, request.needsSchema ?? 0);
      ledger.era = Math.max(ledger.era, request.era);
      ledger.copiedPromise = later(ledger.copiedPromise, promise);
      ledger.highestPromise = later(ledger.highestPromise, promise);
      ledger.cursors = { ...ledger.cursors, ...cursors };
      return { conflicts };
    }

    isSameBatch(a, b) {
      return isDeepStrictEqual(a.toSorted(inOrder), b.toSorted(inOrder));
    }

    isTooOld({ definition: { name }, schemaVersion = SCHEMA_VERSION }) {
      const marks = [this.sequences.get(name)?.settings, this.ledgers.get(name)];
      return marks.some((mark) => schemaVersion < (mark?.needsSchema ?? 0));
    }

    dropLedger(request) {
      const { era, membership } = request;
      const { refused, ledger } = this.#enterCopy(request);
      if (refused) return refuse(refused);
      if (this.row.phase !== "joining") return refuse("unfit");
      if (ledger.era < era || ledger.era > (membership.orderedClosedVersion ?? 0)) {
        Object.assign(ledger, blankLedger(), { era, needsSchema: ledger.needsSchema });
      }
      return { finished: true };
    }

    #holds(definition) {
      const record = this.sequences.get(definition.name);
      return record && isSameIdentity(record.definition, definition);
    }

    #read({ definition }) {
      return this.ledgers.get(definition.name) ?? blankLedger();
    }

    #open(request) {
      const ledger = this.#read(request);
      this.ledgers.set(request.definition.name, ledger);
      return ledger;
    }

    #scopeIn({ scopes }, scope) {
      if (!scopes.has(scope)) scopes.set(scope, blankScope());
      return scopes.get(scope);
    }

    #take(held, { scope, ballot, batch, previous }, own) {
      const proposal = { scope, ballot, batch, previous };
      const promised = later(held.promised, ballot);
      Object.assign(held, { promised, proposal, own, acceptedMs: this.clockMs() });
    }

    #settle(held) {
      const { batch } = held.proposal;
      if (batch.entries.length > 0) this.writeDecided(held, batch);
      return (held.proposal = {
        ...held.proposal,
        previous: undefined,
        settled: batch.entries.length,
      });
    }

    #enterRound(request) {
      const { refused } = this.enterReservation(request);
      if (refused) return refuse(refused);
      if (this.isTooOld(request)) return refuse("definition");
      const ledger = this.#open(request);
      ledger.highestPromise = later(ledger.highestPromise, request.ballot);
      ledger.needsSchema = Math.max(ledger.needsSchema, request.needsSchema ?? 0);
      const { name } = request.definition;
      const slot = writesSlotOf(memberWithId(this.row.membership, this.row.nodeId));
      return { ledger, receipt: this.raiseMark(name, slot, this.markOf(name, slot) + 1n) };
    }

    #enterCopy(request) {
      const { membership, definition } = request;
      if (!this.enter(request)) {
        const awaitsResume =
          this.isOfCluster(membership) && this.isFenced() && !this.hasForgotten();
        if (!awaitsResume) return refuse("unfit");
      } else if (!this.isInStep(membership)) {
        return refuse("membership");
      }
      if (!memberWithId(membership, this.row.nodeId)) return refuse("unfit");
      if (!this.isInstance(request.instance)) return refuse("restarted");
      if (!this.#holds(definition) || this.isTooOld(request)) return refuse("definition");
      return { ledger: this.#open(request) };
    }

    #refusalToRead(request) {
      const refusal = request.instance === undefined ? undefined : this.gate(request);
      return refusal ?? (this.isTooOld(request) ? refuse("definition") : undefined);
    }

    #reportOn(request) {
      const { scopes, highestPromise, copiedPromise } = this.#read(request);
      const reports = request.questions.map((question) => {
        const held = scopes.get(question.scope) ?? blankScope();
        const { batch, settled } = held.proposal ?? {};
        const brief = request.brief && settled && { ...batch, entries: batch.entries.slice(-1) };
        return {
          scope: question.scope,
          promised: later(held.promised, copiedPromise),
          proposal: brief ? { ...held.proposal, batch: brief } : held.proposal,
          own: held.own,
          held: heldIn(held),
          entries: entriesAsked(held, question),
        };
      });
      return { reports, highestPromise };
    }

    #writeJournal({ journal }, written) {
      const scopes = [...new Set(written.map(({ scope }) => scope))];
      if (scopes.length === 0) return;
      const stamp = (journal.at(-1)?.stamp ?? 0) + scopes.length;
      journal.push({ stamp, instance: this.instance, scopes });
      while (journal[0].stamp <= stamp - JOURNAL_LENGTH) journal.shift();
    }
  };
