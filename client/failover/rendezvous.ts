import { createHash } from "node:crypto";
import type { Link } from "./link.js";

/**
 * The servers in the order that a sequence prefers them. Each server's score depends on nothing but
 * the name and its own address, so all clients agree, and losing a server moves only its own
 * sequences. Clients of different releases must agree too: the hash can never change.
 */
export function rendezvousOrder(sequence: string, links: readonly Link[]): Link[] {
  const scoreOf = ({ address }: Link) =>
    createHash("sha256").update(`${sequence} ${address}`).digest().readUIntBE(0, 6);
  return links
    .map((link) => ({ link, score: scoreOf(link) }))
    .sort((a, b) => b.score - a.score)
    .map(({ link }) => link);
}
