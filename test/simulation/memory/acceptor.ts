import { JOURNAL_LENGTH, writesSlotOf } from "../../../server/core/protocol/acceptor.js";
import { isSameIdentity } from "../../../server/core/protocol/definition.js";
import { comparePlaces } from "../../../server/core/protocol/ledger.js";
import { memberWithId } from "../../../server/core/protocol/membership.js";
import { refuse } from "./base.js";

const later = (a, b = "") => (a > b ? a : b);
const blankLedger = () => ({
  highestPromise: "",
  copiedPromise: "",
  era: 0,
  cursors: {},
  scopes: new Map(),
  journal: [],
});
/** `batches` has the entries of the ledger, by the index of their batch. */
const blankScope = () => ({ promised: "", proposal: undefined, own: false, batches: new Map() });

/** The functions of migrations/functions/ledger_*.sql. */
export const withAcceptor = (Base) =>
  class extends Base {
    /** By sequence. A backup needs a deep copy. */
    ledgers = new Map();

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
      const taken = proposals.filter(({ scope }) =>
        this.keepsPromise(later(ledger.copiedPromise, ledger.scopes.get(scope)?.promised), ballot),
      );
      for (const proposal of taken) {
        const held = this.#scopeIn(ledger, proposal.scope);
        Object.assign(held, { promised: later(held.promised, ballot), proposal, own: true });
        this.writeDecided(held, proposal.previous);
      }
      this.#writeJournal(ledger, taken);
      return { outbid: proposals.filter((p) => !taken.includes(p)).map((p) => p.scope), receipt };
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
        const { proposal, batches } = scopes.get(scope);
        const edges = new Set([...batches.keys()].flatMap((index) => [index, index + 1]));
        const held = [...edges].filter((edge) => batches.has(edge) !== batches.has(edge - 1));
        return { scope, accepted: proposal?.ballot ?? "", held: held.sort((a, b) => a - b) };
      });
      return this.#refusalToRead(request) ?? { heads };
    }

    readEntries(request) {
      const { after, period, limit } = request;
      const batches = request.scopes
        .flatMap((scope) => [...(this.#read(request).scopes.get(scope)?.batches ?? [])])
        .flatMap(([index, entries]) =>
          entries.map((e) => ({ scope: e.scope, index, entries: [e] })),
        )
        .filter(
          ({ entries: [e] }) => comparePlaces(e, after) > 0 && e.period === (period ?? e.period),
        )
        .sort((a, b) => comparePlaces(a.entries[0], b.entries[0]));
      return this.#refusalToRead(request) ?? { batches: batches.slice(0, limit) };
    }

    readBatches(request) {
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
      const { batches = [], proposals = [], promise, cursors } = request;
      const { refused, ledger } = this.#enterCopy(request);
      if (refused) return refuse(refused);
      for (const proposal of proposals) {
        const held = this.#scopeIn(ledger, proposal.scope);
        this.writeDecided(held, proposal.previous);
        if (proposal.ballot <= (held.proposal?.ballot ?? "")) continue;
        Object.assign(held, {
          promised: later(held.promised, proposal.ballot),
          proposal,
          own: false,
        });
      }
      for (const batch of batches) this.writeDecided(this.#scopeIn(ledger, batch.scope), batch);
      this.#writeJournal(ledger, [...batches, ...proposals]);
      ledger.era = Math.max(ledger.era, request.era);
      ledger.copiedPromise = later(ledger.copiedPromise, promise);
      ledger.highestPromise = later(ledger.highestPromise, promise);
      ledger.cursors = { ...ledger.cursors, ...cursors };
      return {};
    }

    dropLedger(request) {
      const { era, membership } = request;
      const { refused, ledger } = this.#enterCopy(request);
      if (refused) return refuse(refused);
      if (this.row.phase !== "joining") return refuse("unfit");
      if (ledger.era < era || ledger.era > (membership.orderedClosedVersion ?? 0)) {
        Object.assign(ledger, blankLedger(), { era });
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

    #enterRound(request) {
      const { refused } = this.enterReservation(request);
      if (refused) return refuse(refused);
      if (!this.isInstance(request.instance)) return refuse("restarted");
      const ledger = this.#open(request);
      ledger.highestPromise = later(ledger.highestPromise, request.ballot);
      const { name } = request.definition;
      const slot = writesSlotOf(memberWithId(this.row.membership, this.row.nodeId));
      return { ledger, receipt: this.raiseMark(name, slot, this.markOf(name, slot) + 1n) };
    }

    isInstance(instance) {
      return instance === this.instance;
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
      return this.#holds(definition) ? { ledger: this.#open(request) } : refuse("definition");
    }

    #refusalToRead(request) {
      const { instance, membership } = request;
      if (instance === undefined) return undefined;
      if (!this.isOfCluster(membership) || this.failsReceipt(request) || this.isFenced())
        return refuse("unfit");
      if (!this.isInStep(membership)) return refuse("membership");
      if (!memberWithId(membership, this.row.nodeId) || !this.isActive()) return refuse("unfit");
      return this.isInstance(instance) ? undefined : refuse("restarted");
    }

    #reportOn(request) {
      const { scopes, highestPromise, copiedPromise } = this.#read(request);
      const reports = request.questions.map(({ scope, keys, periods }) => {
        const { promised, proposal, own, batches } = scopes.get(scope) ?? blankScope();
        const all = [...batches.values()].flat().sort(comparePlaces);
        const entries = [
          ...keys.map((key) => all.find((entry) => entry.key === key)),
          ...periods.map((period) => all.findLast((entry) => entry.period === period)),
        ];
        return {
          scope,
          promised: later(promised, copiedPromise),
          proposal,
          own,
          lastIndex: Math.max(0, ...batches.keys()),
          entries: entries.filter(Boolean),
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
