import { PAGE_SIZE } from "../protocol/pages.js";
import { strategyOf } from "../strategies/table.js";
import type { Catalog } from "./catalog.js";

/**
 * Refuses a datacenter that no sequence has the bits for, as far as the first page of sequences
 * shows. A layout without datacenter bits ignores the setting.
 */
export async function checkDatacenter(catalog: Catalog, datacenter: number): Promise<void> {
  const page = await catalog.list("", PAGE_SIZE).catch(() => undefined);
  if (!page || page.next) return;
  const widest = Math.max(
    ...page.records.map(
      ({ definition }) => strategyOf(definition).datacenterBits?.(definition) ?? 0,
    ),
  );
  if (widest <= 0 || datacenter < 2 ** widest) return;
  throw new RangeError(
    `datacenter must be from 0 to ${2 ** widest - 1}, as no sequence has more than ${widest} ` +
      `datacenter bits; got ${datacenter}`,
  );
}
