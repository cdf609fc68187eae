export type { Entry, Place } from "../../protocol/ledger.js";
