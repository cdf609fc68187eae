import { isSameIdentity } from "../../../server/core/protocol/definition.js";
import { refuse } from "./base.js";

/** The functions of migrations/functions/witness.sql. */
export const withWitness = (Base) =>
  class extends Base {
    witness(request) {
      const { membership, definition, slot, mark, ceiling, floor } = request;
      if (!this.enter(request)) return refuse("unfit");
      if (this.knowsBetter(membership)) return refuse("membership");
      if (!this.#mayWitness(request)) return refuse("unfit");
      const granted = this.isInStep(membership) ? ceiling : 0n;
      const incoming = { definition, serving: true, proposed: granted, granted, floor, marks: [] };
      if (!this.store(incoming)) return refuse("definition");
      const seen = this.#seen(request);
      if (seen.previous >= mark) return seen;
      return { ...seen, receipt: this.raiseMark(definition.name, slot, mark) };
    }

    readWitness(request) {
      const { membership, definition } = request;
      if (!this.isOfCluster(membership)) return refuse("unfit");
      if (this.knowsBetter(membership) && !this.isFenced()) return refuse("membership");
      if (!this.#mayWitness(request)) return refuse("unfit");
      const held = this.sequences.get(definition.name);
      if (!held?.serving || isSameIdentity(held.definition, definition)) return this.#seen(request);
      return refuse(this.isFenced() ? "unfit" : "definition");
    }

    knowsBetter(membership) {
      return !this.isInStep(membership) && this.row.membership.version >= membership.version;
    }

    #mayWitness({ reserverId }) {
      return this.member() && this.row.phase !== "joining" && this.row.nodeId !== reserverId;
    }

    #seen({ definition: { name }, slot }) {
      const held = this.sequences.get(name);
      return { previous: this.markOf(name, slot), floor: held?.serving ? held.floor : 0n };
    }
  };
