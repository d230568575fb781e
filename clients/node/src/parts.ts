import { at } from "./arguments.js";
import { MAX_MESSAGE_BYTES } from "./limits.js";

/** Leaves room for the fields that every part repeats. */
const PART_BYTES = MAX_MESSAGE_BYTES - 4096;
/** The longest digest, a time, and their tags and lengths. */
const ITEM_BYTES = 100;

/** How to send a list of items that may be too large for one request. */
export interface Plan {
  /** The indexes of the items in each request. */
  parts: number[][];
  /** For each item, the index of the item whose answer it takes: nearly always its own. */
  answeredBy: number[];
}

/**
 * Keeps an item's first two places in one request, so that the server itself judges the repeat.
 * Further places would get the same answer as the second, and are not sent.
 */
export function planParts(
  hashes: readonly string[],
  maxItems: number,
  receipts: readonly string[] = [],
): Plan {
  const answeredBy = hashes.map((_, index) => index);
  if (hashes.length <= maxItems && sizeOf(hashes.length, receipts) <= PART_BYTES) {
    return { parts: [answeredBy], answeredBy };
  }

  const places = new Map<string, number[]>();
  for (const [index, hash] of hashes.entries()) {
    const earlier = places.get(hash.toLowerCase());
    if (!earlier) places.set(hash.toLowerCase(), [index]);
    else if (earlier.length === 1) earlier.push(index);
    else answeredBy[index] = at(earlier, 1);
  }
  return { parts: pack(places.values(), maxItems, receipts), answeredBy };
}

/** At least as many bytes as these items take in a request. */
export function sizeOf(itemCount: number, receipts: readonly string[]): number {
  return receipts.reduce((sum, each) => sum + Buffer.byteLength(each), itemCount * ITEM_BYTES);
}

/** Fills requests with groups of indexes, never dividing a group. Gives at least one request. */
export function pack(
  groups: Iterable<number[]>,
  maxItems: number,
  receipts: readonly string[],
): number[][] {
  let part: number[] = [];
  let partBytes = 0;
  const parts = [part];
  for (const group of groups) {
    let bytes = 0;
    for (const index of group) bytes += ITEM_BYTES + Buffer.byteLength(receipts[index] ?? "");
    const full = part.length + group.length > maxItems || partBytes + bytes > PART_BYTES;
    if (full && part.length > 0) {
      parts.push((part = []));
      partBytes = 0;
    }
    part.push(...group);
    partBytes += bytes;
  }
  return parts;
}

export function pick<T>(list: readonly T[], indexes: readonly number[]): T[] {
  return indexes.map((index) => at(list, index));
}
