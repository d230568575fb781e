import type { Logger } from "./options.js";

const QUIET_MS = 10_000;

/** Each has its own rate limit, so that a frequent small warning cannot hide an outage. */
type Topic =
  | "empty text"
  | "failing open"
  | "lease lost"
  | "lease not renewed"
  | "notWritten threw"
  | "receipt left out"
  | "release failed"
  | "result not kept"
  | "settled too late";

export type FailOpen = (consequence: string, cause: string) => void;

/** Makes trouble visible without flooding the log. */
export class Reporter {
  failOpenCount = 0;
  readonly #logger: Logger;
  readonly #topics = new Map<Topic, { quietUntil: number; heldBackCount: number }>();
  #windowWasCut = false;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  /** Returns the function through which one call fails open. However often, it counts once. */
  forCall(): FailOpen {
    let counted = false;
    return (consequence, cause) => {
      if (!counted) this.failOpenCount += 1;
      counted = true;
      this.warn("failing open", `${consequence}: ${cause}`);
    };
  }

  warn(topic: Topic, detail: string): void {
    const now = performance.now();
    const last = this.#topics.get(topic);
    if (last && now < last.quietUntil) {
      last.heldBackCount += 1;
      return;
    }
    this.#topics.set(topic, { quietUntil: now + QUIET_MS, heldBackCount: 0 });
    const suffix = last?.heldBackCount
      ? ` (${last.heldBackCount} more held back since the last line)`
      : "";
    this.#log(`${topic}, ${detail}${suffix}`);
  }

  windowWasCut(appliedMs: number): void {
    if (this.#windowWasCut) return;
    this.#windowWasCut = true;
    this.#log(`the server cut the window to its own, ${appliedMs / 1000} s`);
  }

  #log(line: string): void {
    try {
      this.#logger.warn(`dedup-oracle: ${line}`);
    } catch {
      // A broken logger must not cost a write.
    }
  }
}
