import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { at, requireWindow } from "./arguments.js";
import { expectDedupError } from "./errors.js";
import { MAX_LEASE_MS } from "./limits.js";
import type { CommitRequest } from "./messages.js";
import type { FilterOptions } from "./options.js";
import { pick } from "./parts.js";
import type { Rpcs } from "./rpcs.js";
import { hashItems } from "./text.js";

const SHORTEST_LEASE_MS = 5_000;
const TIMEOUTS_PER_LEASE = 4;
const FIRST_PAUSE_MS = 5;

/** Records the new items in one step, and fails open. */
export async function filter<T>(
  rpcs: Rpcs,
  user: string,
  items: readonly T[],
  options: FilterOptions<T>,
): Promise<T[]> {
  const { namespace, windowMs } = options;
  requireWindow(windowMs);
  const hashes = hashItems(items, options, rpcs.reporter);
  if (items.length === 0) return [];
  const { answers, failure } = await rpcs.judge("reserve", { user, namespace, windowMs }, hashes);
  if (!failure) return items.filter((_, index) => answers[index]?.keep);

  rpcs.reporter.forCall()("keeping items unchecked", failure.message);
  const seen = new Set<string>();
  return items.filter((_, index) => {
    const isFirst = !seen.has(at(hashes, index));
    seen.add(at(hashes, index));
    return answers[index]?.keep ?? isFirst;
  });
}

/**
 * Holds the new items, and commits them only when it can no longer throw. A late or lost message of
 * a call that threw then leaves a hold, which lapses, and never a record.
 */
export async function strictFilter<T>(
  rpcs: Rpcs,
  user: string,
  items: readonly T[],
  options: FilterOptions<T>,
  timeoutMs: number,
): Promise<T[]> {
  const { namespace, windowMs } = options;
  requireWindow(windowMs);
  const hashes = hashItems(items, options, rpcs.reporter);
  const leaseMs = Math.min(
    Math.max(SHORTEST_LEASE_MS, TIMEOUTS_PER_LEASE * timeoutMs),
    MAX_LEASE_MS,
  );
  const reservationId = randomUUID();
  const reservation = { user, namespace, windowMs, leaseMs, reservationId };
  const keep = items.map(() => true);
  let held: string[] = [];
  let open = items.map((_, index) => index);
  let deadline: number | undefined;
  // Timed from before the request, since a starved client may read the reply long after the grant.
  const lapsesAt = performance.now() + leaseMs;

  for (let pauseMs = FIRST_PAUSE_MS; open.length > 0; pauseMs *= 2) {
    const { answers, granted, failure } = await rpcs.judge(
      "reserve",
      reservation,
      pick(hashes, open),
    );
    held = held.concat(granted);
    if (failure) {
      await rpcs.abandon(reservation, held);
      throw failure;
    }
    open = open.filter((index, place) => {
      const answer = answers[place];
      if (answer?.keep !== false) return false;
      if (answer.verdict !== "pending") keep[index] = false;
      return answer.verdict === "pending";
    });
    deadline ??= performance.now() + timeoutMs;
    const remainingMs = deadline - performance.now();
    if (open.length === 0 || remainingMs <= 0) break;
    await sleep(Math.min(pauseMs, Math.ceil(remainingMs)));
  }

  if (held.length > 0)
    await commit(rpcs, { user, namespace, reservationId, hashes: held }, lapsesAt);
  return items.filter((_, index) => keep[index]);
}

/** Reports no error: the commit may have applied, so the caller must get the items. */
async function commit(rpcs: Rpcs, request: CommitRequest, lapsesAt: number): Promise<void> {
  try {
    const { outcomes } = await rpcs.commit(request);
    // Items are also absent after a Forget and in off mode, which are no cause for alarm.
    if (performance.now() < lapsesAt) return;
    const lostCount = outcomes.filter((each) => each === "expired" || each === "lost").length;
    if (lostCount === 0) return;
    const detail = `it ran out on ${lostCount} items before their commit, so they may be stored again`;
    rpcs.reporter.warn("lease lost", detail);
  } catch (error) {
    rpcs.reporter.forCall()("kept items may go unrecorded", expectDedupError(error).message);
  }
}
