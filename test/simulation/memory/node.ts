import { withAcceptor } from "./acceptor.js";
import { BaseNode } from "./base.js";
import { withMembership } from "./membership.js";
import { withReservations } from "./reservations.js";
import { withSequences } from "./sequences.js";
import { withWitness } from "./witness.js";

const PARTS = [withSequences, withReservations, withWitness, withMembership, withAcceptor];

/**
 * The functions of migrations/, in memory. `node-contract.test.ts` and `acceptor-contract.test.ts` hold
 * the two to the same answers. Each defence is a method, so that a double can take it out.
 */
export const MemoryNode = PARTS.reduce((Node, withPart) => withPart(Node), BaseNode);
