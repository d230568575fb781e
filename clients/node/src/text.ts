import * as crypto from "node:crypto";
import { kindOf, requireList, requireString } from "./arguments.js";
import type { ItemOptions } from "./options.js";
import type { Reporter } from "./reporter.js";

export const DIGEST = /^(?:[\da-f]{32}|[\da-f]{40}|[\da-f]{64})$/i;

/** Twice as fast as `createHash` on short texts. Node has it from 20.12. */
const { hash: hashAtOnce } = crypto as Partial<typeof crypto>;

/** The SHA-1 of a text's UTF-8 bytes, in lower-case hex. A lone surrogate counts as U+FFFD. */
export function contentHash(text: string): string {
  requireString("text", text);
  return hashAtOnce?.("sha1", text) ?? crypto.createHash("sha1").update(text).digest("hex");
}

export interface DistinctOptions<T> {
  /** Gives the text of an item that is not a string. */
  text?: ((item: T) => string) | undefined;
  /** Returns at most this many items. */
  limit?: number | undefined;
}

/** An array with two counts, which cover the whole input whatever the limit. */
export type Distinct<T> = T[] & { readonly unique: number; readonly total: number };

/** The first item of each trimmed text, in order. Needs no server. */
export function distinct<T>(items: Iterable<T>, options: DistinctOptions<T> = {}): Distinct<T> {
  const { text, limit = Infinity } = options;
  if (!(limit === Infinity || (Number.isInteger(limit) && limit >= 0))) {
    throw new RangeError(`limit must be a whole number, 0 or more, not ${limit}`);
  }
  const all = requireList("items", items);
  const firsts = new Map<string, T>();
  for (const [index, item] of all.entries()) {
    const trimmed = textOf(item, index, text).trim();
    if (!firsts.has(trimmed)) firsts.set(trimmed, item);
  }
  // Not enumerable, so the result compares and serialises as a plain array.
  return Object.defineProperties([...firsts.values()].slice(0, limit), {
    unique: { value: firsts.size },
    total: { value: all.length },
  }) as Distinct<T>;
}

export function hashItems<T>(
  items: readonly T[],
  { text, hash }: ItemOptions<T>,
  reporter: Reporter,
): string[] {
  if (text && hash) throw new TypeError("give the text option or the hash option, not both");
  if (hash) return items.map((item, index) => checkedHash(hash(item), index));
  const texts = items.map((item, index) => textOf(item, index, text));
  const emptyCount = texts.filter((each) => each === "").length;
  if (emptyCount > 0) reporter.warn("empty text", `keeping ${emptyCount} items unchecked`);
  // An empty text is nearly always a missing key, so it gets a hash that matches no other.
  return texts.map((each) =>
    each === "" ? crypto.randomBytes(20).toString("hex") : contentHash(each),
  );
}

/** Left to the server, a placeholder such as "" would fail open and be dropped as a repeat. */
function checkedHash(hash: unknown, index: number): string {
  if (typeof hash === "string" && DIGEST.test(hash)) return hash.toLowerCase();
  throw new TypeError(`the hash of item ${index} must be a string of 32, 40 or 64 hex digits`);
}

function textOf<T>(item: T, index: number, text: ((item: T) => string) | undefined): string {
  if (text) return requireString(`the text of item ${index}`, text(item));
  if (typeof item === "string") return item;
  throw new TypeError(
    `item ${index} must be a string, not ${kindOf(item)}, unless you pass { text: (item) => ... }`,
  );
}
