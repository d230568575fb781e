import { setTimeout as sleep } from "node:timers/promises";
import { at, errorName, kindOf, requireFunction, requireMs, requireWindow } from "./arguments.js";
import { isGranted, type Answer } from "./convert.js";
import { DedupError, expectDedupError } from "./errors.js";
import { Holds } from "./holds.js";
import { MAX_LEASE_MS } from "./limits.js";
import type { GuardOptions, Outcome, Write } from "./options.js";
import type { FailOpen } from "./reporter.js";
import { newReservationId } from "./reservation-id.js";
import type { Reservation, Rpcs } from "./rpcs.js";
import { jittered } from "./sender.js";
import { hashItems } from "./text.js";
import { runWrite, type Grant } from "./writing.js";

const DEFAULT_LEASE_MS = 30_000;
const DEFAULT_WAIT_MS = 60_000;
const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 1_000;
/** An item whose originals keep turning out dead is written without the oracle's leave. */
const MAX_TAKEOVERS = 3;

/** One place in the caller's list. */
interface Slot<T> {
  readonly index: number;
  readonly hash: string;
  readonly outcome: Outcome<T>;
  /** The earlier place of the same item, if there is one. */
  readonly first: Slot<T> | undefined;
  /** Whether this guard may have the lease. It also writes without: in shadow mode, or in doubt. */
  held: boolean;
  takeovers: number;
}

/** One call of `guard`. */
export class Guard<T> {
  readonly holds: Holds;
  readonly #rpcs: Rpcs;
  readonly #write: Write<T>;
  readonly #options: GuardOptions<T>;
  readonly #waitMs: number;
  readonly #slots: Slot<T>[];
  readonly #reservation: Reservation;
  readonly #failOpen: FailOpen;
  /** To be written, and not yet handed to the write. */
  #granted: Slot<T>[] = [];
  /** Held by other writers. */
  #pending: Slot<T>[] = [];

  constructor(
    rpcs: Rpcs,
    user: string,
    items: readonly T[],
    write: Write<T>,
    options: GuardOptions<T>,
  ) {
    requireFunction("write", write);
    const { namespace, windowMs, exists, notWritten } = options;
    if (exists !== undefined) requireFunction("exists", exists);
    if (notWritten !== undefined) requireFunction("notWritten", notWritten);
    requireWindow(windowMs);
    const leaseMs = requireMs("leaseMs", options.leaseMs ?? DEFAULT_LEASE_MS, 1, MAX_LEASE_MS);
    const reservation = {
      user,
      namespace,
      windowMs,
      leaseMs,
      reservationId: newReservationId(),
      includeOriginals: true,
    };
    this.#rpcs = rpcs;
    this.#write = write;
    this.#options = options;
    this.#waitMs = requireMs("waitMs", options.waitMs ?? DEFAULT_WAIT_MS, 0, Infinity);
    this.#slots = makeSlots(items, hashItems(items, options, rpcs.reporter));
    this.#reservation = reservation;
    this.#failOpen = rpcs.reporter.forCall();
    this.holds = new Holds(rpcs, reservation, this.#failOpen);
  }

  async run(): Promise<Outcome<T>[]> {
    try {
      await this.#resolve(this.#slots);
      // Nothing is held from here on, so two writers cannot wait for each other.
      await this.#waitForPending();
    } finally {
      for (const slot of this.#granted) if (slot.held) this.holds.release(slot.hash);
      await this.holds.close();
    }
    return this.#slots.map(({ outcome, first }) => {
      if (outcome.status !== "repeated" || !first) return outcome;
      const { status, receipt } = first.outcome;
      return { ...outcome, status: status === "not_written" ? status : "repeated", receipt };
    });
  }

  async #waitForPending(): Promise<void> {
    const { signal } = this.#options;
    const deadline = performance.now() + this.#waitMs;
    let pauseMs = FIRST_PAUSE_MS;
    while (this.#pending.length > 0 && performance.now() < deadline) {
      const thisPauseMs = Math.min(jittered(pauseMs), deadline - performance.now());
      // An abort ends the pause early. #resolve then throws the signal's own reason.
      await sleep(Math.max(1, thisPauseMs), undefined, { signal }).catch(() => undefined);
      pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS);
      await this.#resolve(this.#pending.splice(0));
    }
    if (this.#pending.length === 0) return;
    const message = `another writer still holds ${this.#pending.length} items after ${this.#waitMs} ms`;
    this.#fail(
      "writing without a hold",
      new DedupError("DEADLINE_EXCEEDED", "STILL_PENDING", message),
    );
    this.#granted = this.#pending.splice(0);
    await this.#writeGranted();
  }

  /** Does all that needs no waiting, and leaves each slot pending or decided. */
  async #resolve(slots: Slot<T>[]): Promise<void> {
    for (let open = slots; open.length > 0;) {
      this.#options.signal?.throwIfAborted();
      const hashes = open.map(({ hash }) => hash);
      const { answers, granted, failure } = await this.#rpcs.judge(
        "reserve",
        this.#reservation,
        hashes,
      );
      if (failure && this.#options.strict) await this.#rpcs.abandon(this.#reservation, granted);
      if (failure) this.#fail("writing unchecked", failure);
      const inDoubt = failure && new Set(granted);
      for (const [place, slot] of open.entries()) {
        this.#sort(slot, answers[place], inDoubt?.has(slot.hash) ?? false);
      }
      // Before `exists` is asked, so that a slow or failing check holds up no new item.
      await this.#writeGranted();
      open = await this.#takeOverDead(open.filter(({ outcome }) => outcome.status === "duplicate"));
      await this.#writeGranted();
    }
  }

  #sort(slot: Slot<T>, answer: Answer | undefined, mayBeGranted: boolean): void {
    if (slot.first && !answer?.keep) {
      slot.outcome.status = "repeated";
    } else if (answer?.verdict === "pending" && !answer.keep) {
      this.#pending.push(slot);
    } else if (answer?.verdict === "duplicate" && !answer.keep) {
      slot.outcome.status = "duplicate";
      slot.outcome.receipt = answer.original?.receipt ?? "";
    } else {
      slot.held = !slot.first && (answer ? isGranted(answer) : mayBeGranted);
      if (slot.held) this.holds.add(slot.hash, answer !== undefined);
      this.#granted.push(slot);
    }
  }

  /** Forgets the duplicates whose originals are gone, and returns them to be asked about again. */
  async #takeOverDead(duplicates: Slot<T>[]): Promise<Slot<T>[]> {
    if (!this.#options.exists) return [];
    const dead: Slot<T>[] = [];
    const ifReceipts: string[] = [];
    for (const slot of duplicates) {
      this.#options.signal?.throwIfAborted();
      const { item, receipt } = slot.outcome;
      const exists = await this.#exists(item, receipt);
      if (exists === true) continue;
      slot.outcome.status = "not_written";
      slot.outcome.receipt = "";
      if (exists === false && slot.takeovers < MAX_TAKEOVERS) {
        slot.takeovers += 1;
        dead.push(slot);
        ifReceipts.push(receipt);
      } else {
        this.#granted.push(slot);
      }
    }
    if (dead.length === 0) return [];
    try {
      const hashes = dead.map(({ hash }) => hash);
      await this.#rpcs.forget({ ...this.#reservation, hashes, ifReceipts });
      return dead;
    } catch (error) {
      this.#fail("writing without a hold", expectDedupError(error));
      this.#granted = this.#granted.concat(dead);
      return [];
    }
  }

  /** Undefined if there is no telling. */
  async #exists(item: T, receipt: string): Promise<boolean | undefined> {
    if (receipt === "") return undefined;
    let exists: unknown;
    try {
      exists = await this.#options.exists?.(item, receipt);
    } catch (error) {
      if (this.#options.strict) throw error;
      this.#failOpen("writing a possible duplicate", `exists threw ${errorName(error)}`);
      return undefined;
    }
    if (typeof exists === "boolean") return exists;
    // An empty list of rows is truthy, and trusting it would lose the item.
    const error = new TypeError(`exists must return a boolean, not ${kindOf(exists)}`);
    this.#fail("writing a possible duplicate", error);
    return undefined;
  }

  async #writeGranted(): Promise<void> {
    if (this.#granted.length === 0) return;
    this.#options.signal?.throwIfAborted();
    const slots = this.#granted.splice(0).sort((left, right) => left.index - right.index);
    const grants = slots.map(({ index, hash, held, outcome }): Grant<T> => ({
      item: outcome.item,
      place: index,
      onWritten: (receipt) => {
        outcome.status = "written";
        outcome.receipt = receipt;
        if (held) this.holds.commit(hash, receipt);
      },
      onNotWritten: () => {
        if (held) this.holds.release(hash);
      },
    }));
    await runWrite(grants, this.#write, this.#options.notWritten, this.#rpcs.reporter);
  }

  #fail(consequence: string, failure: Error): void {
    if (this.#options.strict) throw failure;
    this.#failOpen(consequence, failure.message);
  }
}

function makeSlots<T>(items: readonly T[], hashes: readonly string[]): Slot<T>[] {
  const firsts = new Map<string, Slot<T>>();
  return items.map((item, index) => {
    const hash = at(hashes, index);
    const outcome: Outcome<T> = { item, status: "not_written", receipt: "" };
    const slot = { index, hash, outcome, first: firsts.get(hash), held: false, takeovers: 0 };
    if (!slot.first) firsts.set(hash, slot);
    return slot;
  });
}
