import { at } from "./arguments.js";
import { expectDedupError, type DedupError } from "./errors.js";
import { MAX_RECEIPT_BYTES } from "./limits.js";
import type { FailOpen } from "./reporter.js";
import type { Reservation, Rpcs } from "./rpcs.js";

const RENEWALS_PER_LEASE = 3;

/** The items that one guard holds. It renews their lease, and sends one request at a time. */
export class Holds {
  readonly reservation: Reservation & { leaseMs: number };
  readonly #rpcs: Rpcs;
  readonly #failOpen: FailOpen;
  readonly #unsettled = new Set<string>();
  // An item leaves these two once the server knows its fate.
  readonly #toCommit = new Map<string, string>();
  readonly #toRelease = new Set<string>();
  /** Items whose reserve got no answer. It is no news if they turn out not to be held. */
  readonly #unconfirmed = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #renewalDue = false;
  #renewedAt = 0;
  /** Whether an item was settled since the last flush began. */
  #hasUntried = false;
  /** Why the last flush failed. The next try then waits for the next renewal, or for the end. */
  #failure: DedupError | undefined;
  #sending: Promise<void> | undefined;

  constructor(rpcs: Rpcs, reservation: Reservation & { leaseMs: number }, failOpen: FailOpen) {
    this.#rpcs = rpcs;
    this.reservation = { ...reservation, includeOriginals: false };
    this.#failOpen = failOpen;
  }

  add(hash: string, isConfirmed = true): void {
    if (this.#unsettled.size === 0) this.#renewedAt = performance.now();
    this.#unsettled.add(hash);
    if (!isConfirmed) this.#unconfirmed.add(hash);
    this.#timer ??= setInterval(() => {
      this.#renewalDue = true;
      this.#wake();
    }, this.reservation.leaseMs / RENEWALS_PER_LEASE).unref();
  }

  /** Whether the item is unsettled, and held as far as the oracle has said. */
  has(hash: string): boolean {
    return this.#unsettled.has(hash) && !this.#unconfirmed.has(hash);
  }

  commit(hash: string, receipt: string): void {
    if (!this.#unsettled.delete(hash)) return;
    this.#hasUntried = true;
    this.#toCommit.set(hash, this.#fitting(receipt));
    this.#wake();
  }

  release(hash: string): void {
    if (!this.#unsettled.delete(hash)) return;
    this.#hasUntried = true;
    this.#toRelease.add(hash);
    this.#wake();
  }

  /** Stops renewing, so that the leases of unsettled items run out, and sends what is settled. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#renewalDue = false;
    const hadFailed = this.#failure !== undefined;
    await this.#sending;
    if (hadFailed || this.#hasUntried) await this.#flush();
    if (this.#failure) {
      this.#failOpen("a write's items could not be committed or released", this.#failure.message);
    }
  }

  #wake(): void {
    // Deferred, so that items settled in one go share a request.
    this.#sending ??= Promise.resolve().then(() => this.#sendAll());
  }

  async #sendAll(): Promise<void> {
    while (this.#renewalDue || (!this.#failure && this.#toCommit.size + this.#toRelease.size > 0)) {
      await this.#flush();
      await this.#renewIfDue();
    }
    this.#sending = undefined;
  }

  async #flush(): Promise<void> {
    this.#hasUntried = false;
    try {
      if (this.#toCommit.size > 0) await this.#sendCommits();
      if (this.#toRelease.size > 0) await this.#sendReleases();
      this.#failure = undefined;
    } catch (error) {
      this.#failure = expectDedupError(error);
    }
  }

  async #sendCommits(): Promise<void> {
    const hashes = [...this.#toCommit.keys()];
    const receipts = [...this.#toCommit.values()];
    const { user, namespace, reservationId } = this.reservation;
    const request = { user, namespace, reservationId, hashes, receipts };
    const { outcomes } = await this.#rpcs.commit(request);
    for (const hash of hashes) this.#toCommit.delete(hash);
    const confirmed = outcomes.filter((_, index) => !this.#unconfirmed.has(at(hashes, index)));
    this.#warnIfLapsed(confirmed.filter((outcome) => outcome === "expired").length);
    const lostCount = confirmed.filter((outcome) => outcome === "lost").length;
    if (lostCount > 0) {
      const detail = `another writer took ${lostCount} items during the write, and may store them too`;
      this.#rpcs.reporter.warn("lease lost", detail);
    }
  }

  async #sendReleases(): Promise<void> {
    const hashes = [...this.#toRelease];
    await this.#rpcs.release({ ...this.reservation, hashes });
    for (const hash of hashes) this.#toRelease.delete(hash);
  }

  async #renewIfDue(): Promise<void> {
    if (!this.#renewalDue) return;
    this.#renewalDue = false;
    // A written item whose commit has not got through needs its hold for the next try.
    const hashes = [...this.#unsettled, ...this.#toCommit.keys()];
    if (hashes.length === 0) return;
    const startedAt = performance.now();
    try {
      const { renewed } = await this.#rpcs.renew({ ...this.reservation, hashes });
      const gone = hashes.filter((_, index) => !renewed[index]);
      for (const hash of gone) {
        this.#unsettled.delete(hash);
        this.#toCommit.delete(hash);
      }
      this.#warnIfLapsed(gone.filter((hash) => !this.#unconfirmed.has(hash)).length);
      this.#renewedAt = startedAt;
    } catch (error) {
      this.#rpcs.reporter.warn("lease not renewed", expectDedupError(error).message);
    }
  }

  /** Items are also absent after a Forget and in off mode, which are no cause for alarm. */
  #warnIfLapsed(absentCount: number): void {
    if (absentCount === 0 || performance.now() - this.#renewedAt < this.reservation.leaseMs) return;
    const detail = `it ran out on ${absentCount} items during the write, so they may be stored again`;
    this.#rpcs.reporter.warn("lease lost", detail);
  }

  /** The write has happened, so a long receipt is dropped and the item is still committed. */
  #fitting(receipt: string): string {
    const bytes = Buffer.byteLength(receipt);
    if (bytes <= MAX_RECEIPT_BYTES) return receipt;
    const detail = `it has ${bytes} bytes and at most ${MAX_RECEIPT_BYTES} are allowed`;
    this.#rpcs.reporter.warn("receipt left out", detail);
    return "";
  }
}
