// A result that does not fit a receipt is kept in parts: entries beside the key's own, each with
// the receipt `p1:<number of parts>:<text>`. The Python and Rust clients read and write the same.

import { createHash } from "node:crypto";
import { at } from "./arguments.js";
import { expectDedupError } from "./errors.js";
import type { Holds } from "./holds.js";
import type { CheckRequest } from "./messages.js";
import type { Rpcs } from "./rpcs.js";

const MAX_RESULT_BYTES = 256 * 1024;
const MAX_PART_BYTES = 4_000;
const MAX_PARTS = 66;
const PART = /^p1:(?<count>[1-9]\d*):(?<text>.*)$/s;

/**
 * Adds the result's parts to the holds, and returns them to be committed with the key. Returns none
 * if the result cannot be kept: the function has run, so the key must be committed all the same.
 */
export async function prepareLargeResult(
  rpcs: Rpcs,
  holds: Holds,
  keyHash: string,
  result: string,
): Promise<{ hash: string; receipt: string }[]> {
  if (!holds.has(keyHash)) return [];
  const all = partHashes(keyHash);
  const texts = Buffer.byteLength(result) <= MAX_RESULT_BYTES ? split(result) : [];
  const hashes = all.slice(0, texts.length);
  let cause: string;
  try {
    // If the lease has lapsed, the parts that are there may be the next writer's.
    const { renewed } = await rpcs.renew({ ...holds.reservation, hashes: [keyHash] });
    if (!renewed[0]) return [];
    await rpcs.forget({ ...holds.reservation, hashes: all });
    if (texts.length === 0) return [];
    const { granted, failure } = await rpcs.judge("reserve", holds.reservation, hashes);
    if (!failure && granted.length === hashes.length) {
      for (const hash of hashes) holds.add(hash);
      return texts.map((text, index) => ({
        hash: at(hashes, index),
        receipt: `p1:${texts.length}:${text}`,
      }));
    }
    await rpcs.abandon(holds.reservation, granted);
    cause = failure?.message ?? "another writer has its parts";
  } catch (error) {
    cause = expectDedupError(error).message;
  }
  rpcs.reporter.warn("result not kept", `a repeat will get RESULT_TOO_LARGE: ${cause}`);
  return [];
}

/** Undefined unless all the parts are there, and were committed with this receipt of the key. */
export async function readLargeResult(
  rpcs: Rpcs,
  request: CheckRequest,
  keyHash: string,
  keyReceipt: string,
): Promise<string | undefined> {
  const hashes = [keyHash, ...partHashes(keyHash)];
  const { answers, failure } = await rpcs.judge(
    "check",
    { ...request, includeOriginals: true },
    hashes,
  );
  if (failure) throw failure;
  const [key, ...originals] = answers.map((answer) => answer?.original);
  if (key?.receipt !== keyReceipt) return undefined;
  const parts = originals.map((original) =>
    original?.recordTime.getTime() === key.recordTime.getTime()
      ? PART.exec(original.receipt)?.groups
      : undefined,
  );
  const count = Number(parts[0]?.count);
  const texts = parts
    .slice(0, count)
    .flatMap((part) => (Number(part?.count) === count ? [part?.text] : []));
  return texts.length === count ? texts.join("") : undefined;
}

/** No UTF-8 text starts with 0xFF, so no key has one of these hashes. */
function partHashes(keyHash: string): string[] {
  const prefix = Buffer.from(`ff${keyHash}`, "hex");
  return Array.from({ length: MAX_PARTS }, (_, index) =>
    createHash("sha1").update(prefix).update(Uint8Array.of(index)).digest("hex"),
  );
}

/** Cuts between characters, each time after as many as fit. */
function split(result: string): string[] {
  const encoder = new TextEncoder();
  const room = new Uint8Array(MAX_PART_BYTES);
  const texts = [];
  for (let rest = result; rest !== "";) {
    const { read } = encoder.encodeInto(rest, room);
    texts.push(rest.slice(0, read));
    rest = rest.slice(read);
  }
  return texts;
}
