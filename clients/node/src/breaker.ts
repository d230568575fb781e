import { DedupError } from "./errors.js";

export const CIRCUIT_OPEN = "CIRCUIT_OPEN";

const FAILURES_TO_OPEN = 3;
const OPEN_MS = 5_000;

/** Refuses requests during an outage, but for one probe now and then. */
export class Breaker {
  #failureCount = 0;
  #lastOutage = "";
  #nextProbe = 0;

  /** The error for a request that may not be sent now. */
  refusal(): DedupError | undefined {
    if (this.#failureCount < FAILURES_TO_OPEN) return undefined;
    if (performance.now() >= this.#nextProbe) return undefined;
    const message = `not sent, as the last calls failed with ${this.#lastOutage}`;
    return new DedupError("UNAVAILABLE", CIRCUIT_OPEN, message);
  }

  /** While the breaker is open, a request that was let through is the probe. */
  noteAdmitted(): void {
    if (this.#failureCount >= FAILURES_TO_OPEN) this.#nextProbe = performance.now() + OPEN_MS;
  }

  /** A refusal, too, shows that the oracle is up. */
  noteAnswer(): void {
    this.#failureCount = 0;
  }

  noteOutage(failure: DedupError): void {
    this.#failureCount += 1;
    this.#lastOutage = failure.message;
    this.#nextProbe = performance.now() + OPEN_MS;
  }
}
