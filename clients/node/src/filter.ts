import { setTimeout as sleep } from "node:timers/promises";
import { at, requireList, requireString, requireWindow } from "./arguments.js";
import { readAnswers } from "./convert.js";
import { expectDedupError } from "./errors.js";
import { MAX_ITEMS, MAX_LEASE_MS } from "./limits.js";
import type { CheckAndReserveRequest, CommitRequest } from "./messages.js";
import type { FilterOptions } from "./options.js";
import { pick } from "./parts.js";
import { newReservationId } from "./reservation-id.js";
import type { Judgement, Rpcs } from "./rpcs.js";
import { hashItems } from "./text.js";

const SHORTEST_LEASE_MS = 5_000;
const TIMEOUTS_PER_LEASE = 4;
const FIRST_PAUSE_MS = 5;

/** The settings of the client that `filter` needs. */
export interface FilterSettings {
  strict: boolean;
  timeoutMs: number;
}

/** Unless it is strict, it records the new items in one step, and fails open. */
export async function filter<T>(
  rpcs: Rpcs,
  settings: FilterSettings,
  user: string,
  given: Iterable<T>,
  options: FilterOptions<T>,
): Promise<T[]> {
  requireString("user", user);
  const items = requireList("items", given);
  const { namespace, windowMs, strict } = options;
  requireWindow(windowMs);
  const hashes = hashItems(items, options, rpcs.reporter);
  if (items.length === 0) return [];
  const request = { user, namespace, windowMs };
  if (strict ?? settings.strict)
    return filterStrictly(rpcs, request, items, hashes, settings.timeoutMs);
  if (items.length > MAX_ITEMS) {
    return keepOrFailOpen(rpcs, items, hashes, await rpcs.judge("reserve", request, hashes));
  }
  // Nearly every call fits one request, and is spared the cost of `judge`.
  try {
    const reply = await rpcs.reserveOnce(request, hashes);
    const answers = readAnswers(reply, items.length);
    rpcs.noteWindow(reply.appliedWindow);
    return items.filter((_, index) => answers[index]?.keep);
  } catch (error) {
    return keepOrFailOpen(rpcs, items, hashes, { answers: [], failure: expectDedupError(error) });
  }
}

/** Of the items that got no answer, keeps the first of each. */
function keepOrFailOpen<T>(
  rpcs: Rpcs,
  items: readonly T[],
  hashes: readonly string[],
  { answers, failure }: Pick<Judgement, "answers" | "failure">,
): T[] {
  if (failure) rpcs.reporter.forCall()("keeping items unchecked", failure.message);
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
async function filterStrictly<T>(
  rpcs: Rpcs,
  { user, namespace, windowMs }: CheckAndReserveRequest,
  items: readonly T[],
  hashes: readonly string[],
  timeoutMs: number,
): Promise<T[]> {
  const leaseMs = Math.min(
    Math.max(SHORTEST_LEASE_MS, TIMEOUTS_PER_LEASE * timeoutMs),
    MAX_LEASE_MS,
  );
  const reservationId = newReservationId();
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

  const request = { user, namespace, reservationId, hashes: held };
  if (held.length > 0) await commit(rpcs, request, lapsesAt);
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
