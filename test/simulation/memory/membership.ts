import { isSameMembership, memberWithId } from "../../../server/core/protocol/membership.js";
import { refuse } from "./base.js";
import { BLANK_LIFE, withConfirmation } from "./life.js";

/** The functions of migrations/functions/membership.sql. */
export const withMembership = (Base) =>
  class extends Base {
    adopt(request) {
      const { membership } = request;
      if (!this.enter(request)) return refuse("unfit");
      if (this.row.membership.version < membership.version) this.row = { ...this.row, membership };
      return this.isInStep(membership) ? {} : refuse("membership");
    }

    changeLineage({ membership }) {
      const { row } = this;
      if (!this.enter({ membership: row.membership })) return refuse("unfit");
      if (isSameMembership(row.membership, membership)) return {};
      if (row.membership.version >= membership.version) return refuse("membership");
      const isListed = memberWithId(membership, row.nodeId);
      if (isListed ? row.phase !== "joining" : row.membership.clusterId !== membership.clusterId)
        return refuse("unfit");
      this.row = { ...row, membership };
      return {};
    }

    setPhase(request) {
      if (!this.enter(request)) return refuse("unfit");
      if (!this.isInStep(request.membership)) return refuse("membership");
      const confirmation = { instance: this.instance, afterMs: 0, compared: true };
      if (this.row.phase === "joining")
        this.life = withConfirmation(this.life, confirmation, this.clockMs());
      this.row = { ...this.row, phase: request.phase };
      return {};
    }

    enroll({ nodeId, membership, trusted = false }) {
      this.requireSchema();
      const joinedEmpty = !this.row || (this.row.joinedEmpty && this.row.phase === "joining");
      this.row = {
        nodeId,
        phase: "joining",
        identity: this.identityAs(trusted),
        membership,
        trusted,
        joinedEmpty,
      };
      this.life = BLANK_LIFE;
      return {};
    }

    dropMarks(request) {
      if (!this.enter(request) || this.row.phase !== "joining") return refuse("unfit");
      for (const name of request.names)
        this.sequences.set(name, { ...this.sequences.get(name), marks: [] });
      return {};
    }

    setTrust({ trusted, ...request }) {
      if (!this.knowsCaller(request) || this.isFenced()) return refuse("unfit");
      this.row = { ...this.row, trusted, identity: this.identityAs(trusted) };
      return {};
    }

    catchUp(request) {
      return this.knowsCaller(request) && !this.hasForgotten()
        ? this.storeAll(request)
        : refuse("unfit");
    }

    resume(request) {
      const { nodeId, membership } = request;
      if (!this.knowsCaller(request) || this.row.nodeId !== nodeId || this.hasForgotten())
        return refuse("unfit");
      this.row = { ...this.row, membership, identity: this.identityAs(this.row.trusted) };
      return {};
    }
  };
