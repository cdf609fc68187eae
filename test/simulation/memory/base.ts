import {
  isSameLineage,
  isSameMembership,
  memberWithId,
} from "../../../server/core/protocol/membership.js";
import { SCHEMA_VERSION } from "../../../server/core/protocol/node.js";
import { revisionOf } from "../../../server/core/protocol/records.js";
import { BLANK_LIFE, describeLife, isFencedBy, withConfirmation, withPulse } from "./life.js";

const LAST_BREAKING_VERSION = 3;

export const markIn = ({ marks }, slot) => marks.find((held) => held.slot === slot)?.mark ?? 0n;
export const refuse = (refused) => ({ refused });

/** A node's tables, and the functions of migrations/functions/node.sql and instance.sql. */
export class BaseNode {
  schemaVersion = 0;
  row = undefined;
  /** Records are replaced, never changed, so a copy of the map is a backup. */
  sequences = new Map();
  /** The node ids that were shown to have forgotten. */
  rewinds = [];
  /** A promotion raises it. */
  timeline = 1;
  readOnly = false;
  life = BLANK_LIFE;

  /** `identity` stands for Postgres's own, less the timeline, and `clockMs` reads the node's clock. */
  constructor(identity, clockMs) {
    this.identity = identity;
    this.instance = identity;
    this.clockMs = clockMs;
    this.startedMs = clockMs();
  }

  backup() {
    const { schemaVersion, row, rewinds, life } = this;
    return {
      schemaVersion,
      row,
      rewinds,
      life,
      sequences: new Map(this.sequences),
      ledgers: structuredClone(this.ledgers),
    };
  }

  restore(backup) {
    Object.assign(this, backup, {
      sequences: new Map(backup.sequences),
      ledgers: structuredClone(backup.ledgers),
    });
  }

  identityAs(trusted) {
    return trusted ? this.identity : `${this.identity}/${this.timeline}`;
  }

  hasForgotten() {
    return this.rewinds.includes(this.row.nodeId);
  }

  isFenced() {
    return this.row.identity !== this.identityAs(this.row.trusted) || this.hasForgotten();
  }

  failsReceipt({ receipts } = {}) {
    const receipt = receipts?.[this.row?.nodeId];
    if (!receipt || this.markOf(receipt.sequence, receipt.slot) >= receipt.mark) return false;
    if (this.isFencedBy(receipt) && !this.readOnly && !this.hasForgotten())
      this.rewinds = [...this.rewinds, receipt.nodeId];
    return true;
  }

  isFencedBy(receipt) {
    return isFencedBy(this.life, this.instance, receipt);
  }

  runsStatementFor(instance) {
    return instance === this.instance;
  }

  describeLife() {
    const { instance, startedMs } = this;
    return describeLife(this.life, { instance, startedMs, nowMs: this.clockMs() });
  }

  isInStep(membership) {
    return isSameMembership(this.row.membership, membership);
  }

  isActive() {
    return this.row.phase === "active";
  }

  migrate() {
    this.schemaVersion = SCHEMA_VERSION;
  }

  canReadTimeline() {
    return true;
  }

  lockHolder() {}

  oldTransaction() {
    return null;
  }

  describe(request) {
    const { row, schemaVersion } = this;
    const isMeant = (request?.instance ?? this.instance) === this.instance;
    const lacksReceipt = isMeant && this.failsReceipt(request);
    const failed = lacksReceipt && this.isFencedBy(request.receipts[row.nodeId]);
    const life = this.describeLife();
    let changeCount = 0n;
    for (const record of this.sequences.values()) {
      changeCount += record.floor + BigInt(revisionOf(record) + (record.openedVersion ?? 0));
    }
    return {
      instance: this.instance,
      clockMs: this.clockMs(),
      standby: false,
      readOnly: this.readOnly,
      fsync: true,
      fullPageWrites: true,
      schemaVersion,
      lastBreakingVersion: Math.min(LAST_BREAKING_VERSION, schemaVersion),
      changeCount: String(changeCount),
      life,
      unsettled: this.hasUnsettled(),
      enrollment: row
        ? {
            nodeId: row.nodeId,
            phase: row.phase,
            membership: row.membership,
            fenced: failed || this.isFenced(),
            forgot: failed || this.hasForgotten(),
            confirmed: life.sinceMs !== undefined,
            lacksReceipt,
            trusted: row.trusted,
            timelineHidden: false,
            incomplete: row.joinedEmpty && row.phase === "joining",
          }
        : null,
    };
  }

  showReceipt(receipt) {
    return this.describe({ receipts: { [receipt.nodeId]: receipt } });
  }

  tryWrite(request) {
    return this.enter(request) ? {} : refuse("unfit");
  }

  pulse(request) {
    if (!this.enter(request)) return refuse("unfit");
    this.life = withPulse(this.life, request, { instance: this.instance, nowMs: this.clockMs() });
    return {};
  }

  confirm(request) {
    if (!this.enter(request) || this.row.phase === "joining") return refuse("unfit");
    if (!this.isInStep(request.membership)) return refuse("membership");
    if (request.instance !== this.instance) return refuse("restarted");
    this.life = withConfirmation(this.life, request, this.clockMs());
    return {};
  }

  requireSchema() {
    if (this.schemaVersion === 0) throw new Error('schema "ticketd" does not exist');
  }

  isOfCluster(membership) {
    this.requireSchema();
    return this.row !== undefined && isSameLineage(this.row.membership, membership);
  }

  knowsCaller({ membership, schemaVersion = SCHEMA_VERSION }) {
    return this.isOfCluster(membership) && schemaVersion >= LAST_BREAKING_VERSION;
  }

  enter(request) {
    return !this.failsReceipt(request) && this.knowsCaller(request) && !this.isFenced();
  }

  isInstance(instance) {
    return instance === this.instance;
  }

  /** As gate.sql: a refusal, or nothing. */
  gate(request) {
    if (!this.isInstance(request.instance ?? this.instance)) return refuse("restarted");
    if (!this.enter(request)) return refuse("unfit");
    if (!this.isInStep(request.membership)) return refuse("membership");
    return this.member() && this.isActive() ? undefined : refuse("unfit");
  }

  member() {
    return memberWithId(this.row.membership, this.row.nodeId);
  }
}
