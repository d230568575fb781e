// The receipt is `v1:<SHA-256 of the payload>:` and then `r:<result>`, `x:` for a result that does
// not fit, or `n:` for one that is no string. The Python and Rust clients read and write the same.

import { createHash } from "node:crypto";
import { at, kindOf, requireFunction, requireString } from "./arguments.js";
import { invalid } from "./convert.js";
import { DedupError } from "./errors.js";
import { Guard } from "./guard.js";
import { prepareLargeResult, readLargeResult } from "./large-results.js";
import { MAX_RECEIPT_BYTES } from "./limits.js";
import type { Batch, LeaseOptions } from "./options.js";
import type { Rpcs } from "./rpcs.js";
import { contentHash } from "./text.js";

const RECEIPT = /^v1:(?<digest>[0-9a-f]{64}):(?:r:(?<result>.*)|(?<mark>[xn]):)$/s;

export async function idempotent(
  rpcs: Rpcs,
  user: string,
  key: string,
  payload: string | Uint8Array,
  fn: () => string | Promise<string>,
  options: LeaseOptions,
): Promise<string> {
  if (requireString("key", key) === "") throw invalid("TEXT_EMPTY", "the idempotency key is empty");
  if (typeof payload !== "string" && !ArrayBuffer.isView(payload)) {
    throw new TypeError(`payload must be a string or a Uint8Array, not ${kindOf(payload)}`);
  }
  requireFunction("fn", fn);
  const digest = createHash("sha256").update(payload).digest("hex");

  let result: unknown;
  const write = async (batch: Batch<string>): Promise<void> => {
    result = await fn();
    if (typeof result !== "string") {
      batch.commit(0, `v1:${digest}:n:`);
    } else if (Buffer.byteLength(result) <= MAX_RECEIPT_BYTES - `v1:${digest}:r:`.length) {
      batch.commit(0, `v1:${digest}:r:${result}`);
    } else {
      const parts = await prepareLargeResult(rpcs, guard.holds, contentHash(key), result);
      // With no await between them, these share one Commit.
      batch.commit(0, `v1:${digest}:x:`);
      for (const { hash, receipt } of parts) guard.holds.commit(hash, receipt);
    }
  };
  const { namespace, strict = true, windowMs, leaseMs, waitMs, notWritten, signal } = options;
  const guardOptions = { namespace, strict, windowMs, leaseMs, waitMs, notWritten, signal };
  const guard = new Guard(rpcs, user, [key], write, guardOptions);
  const { status, receipt } = at(await guard.run(), 0);
  // Checked only after the commit: fn has run, and must not run again.
  if (status === "written") return requireString("the result of fn", result);

  const replayed =
    decodeReceipt(digest, receipt) ??
    (await readLargeResult(rpcs, { user, namespace, windowMs }, contentHash(key), receipt));
  if (replayed !== undefined) return replayed;
  throw conflict("RESULT_TOO_LARGE", "the function has already run, but its result was not kept");
}

/** Undefined if the result did not fit the receipt. */
function decodeReceipt(digest: string, receipt: string): string | undefined {
  const stored = RECEIPT.exec(receipt)?.groups;
  if (!stored) {
    const message = "the key's record was not left by idempotent(); check the namespace";
    throw conflict("UNKNOWN_RECEIPT", message);
  }
  if (stored.digest !== digest) {
    throw conflict("PAYLOAD_MISMATCH", "the key was first used with another payload");
  }
  if (stored.mark === "n") {
    throw conflict("UNKNOWN_RECEIPT", "the function has already run, but returned no string");
  }
  return stored.result;
}

function conflict(reason: string, message: string): DedupError {
  return new DedupError("FAILED_PRECONDITION", reason, message);
}
