import { isDeepStrictEqual } from "node:util";
import { isSameDefinition, isSameIdentity } from "../../../server/core/protocol/definition.js";
import { combine, compareSettings } from "../../../server/core/protocol/records.js";
import { keptText } from "../../../server/core/protocol/text.js";
import { markIn, refuse } from "./base.js";

const isSameText = (a, b) => a.template === b.template && a.secret === b.secret;

/** The functions of migrations/functions/sequences.sql. */
export const withSequences = (Base) =>
  class extends Base {
    readSequences({ names, after, limit, advancedOnly }) {
      this.requireSchema();
      const changed = ({ floor, settings, openedVersion }) =>
        floor > 0n || settings || openedVersion;
      const wanted = ([name, record]) =>
        names ? names.includes(name) : name > after && (changed(record) || !advancedOnly);
      const found = [...this.sequences].filter(wanted).sort(([a], [b]) => (a < b ? -1 : 1));
      return found.slice(0, limit).map(([, record]) => record);
    }

    readForLevelling(request) {
      if (!this.isOfCluster(request.membership)) return refuse("unfit");
      return this.knowsBetter(request.membership)
        ? refuse("membership")
        : { records: this.readSequences(request) };
    }

    merge(request) {
      const { membership, maxSequences = Infinity } = request;
      if (!this.enter(request)) return refuse("unfit");
      if (!this.isInStep(membership)) return refuse("membership");
      if (!this.member()) return refuse("unfit");
      return this.sequences.size >= maxSequences ? refuse("full") : this.storeAll(request);
    }

    /** Returns the receipt. */
    raiseMark(sequence, slot, mark) {
      const record = this.sequences.get(sequence);
      if (markIn(record, slot) < mark) {
        const marks = record.marks.filter((held) => held.slot !== slot);
        marks.push({ slot, mark });
        this.sequences.set(sequence, { ...record, marks: marks.sort((a, b) => a.slot - b.slot) });
      }
      return { nodeId: this.row.nodeId, sequence, slot, mark };
    }

    markOf(name, slot) {
      const record = this.sequences.get(name);
      return record ? markIn(record, slot) : 0n;
    }

    storeAll({ sequences }) {
      const conflicts = sequences.filter((record) => !this.store(record));
      return { conflicts: conflicts.map(({ definition }) => definition.name).sort() };
    }

    store(incoming) {
      const { name } = incoming.definition;
      const joining = this.row.phase === "joining";
      let held = this.sequences.get(name) ?? incoming;
      const isAlike = held.serving && incoming.serving ? isSameIdentity : isSameDefinition;
      if (!isAlike(held.definition, incoming.definition)) {
        if (!joining && (held.serving || !incoming.serving)) return false;
        held = { ...incoming, marks: held.marks };
      }
      const rank = compareSettings(incoming, held);
      const [theirs, ours] = [incoming.settings?.text, held.settings?.text];
      const text =
        joining || (rank > 0 && ours?.pending) ? keptText(theirs, ours) : keptText(ours, theirs);
      const besideText = ({ settings }) => ({ ...settings, text: undefined });
      const refused =
        !joining &&
        ((rank === 0 && !isDeepStrictEqual(besideText(held), besideText(incoming))) ||
          (theirs && !isSameText(text, theirs)));
      const taken = refused ? { ...incoming, settings: undefined, openedVersion: 0 } : incoming;
      const record = joining ? combine(taken, held) : combine(held, taken);
      const withText = text && !refused;
      this.sequences.set(
        name,
        withText ? { ...record, settings: { ...record.settings, text } } : record,
      );
      return !refused;
    }
  };
