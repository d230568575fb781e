import type {
  DescMessage,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { Breaker } from "./breaker.js";
import type { Channel } from "./grpc/channel.js";
import { MAX_ITEMS } from "./limits.js";
import { Sender, type PendingCall } from "./sender.js";

/** As many as open the breaker, so a burst against a hung oracle waits for one timeout. */
const MAX_REQUESTS = 3;
const MAX_BATCH_CALLS = 1_000;
/** Even with the longest receipts, their reply is within 4 MiB. */
const MAX_BATCH_ORIGINALS = 800;
const MAX_BATCH_BYTES = 4 * 1024 * 1024;
const ABOUT_HOLDS = new Set(["Commit", "Release", "Renew"]);

/** What a call takes of a Batch's limits. */
export interface Size {
  itemCount: number;
  originalCount: number;
  byteCount: number;
}

type QueuedCall = PendingCall & { size: Size };

/**
 * Lets calls that wait at the same time share a request.
 *
 * Its bound is MAX_REQUESTS requests in flight. Past that, callers wait their turn: nothing of
 * theirs is encoded or timed until a request is free.
 */
export class Queue {
  readonly #channel: Channel;
  readonly #breaker = new Breaker();
  readonly #sender: Sender;
  /** Calls about holds go first and pass the breaker: a lease is running for each of them. */
  readonly #urgent: QueuedCall[] = [];
  readonly #ordinary: QueuedCall[] = [];
  #requestCount = 0;
  #isScheduled = false;
  #closeWhenEmpty = false;

  constructor(channel: Channel) {
    this.#channel = channel;
    this.#sender = new Sender(channel, this.#breaker);
  }

  add<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
    size: Size,
  ): Promise<MessageShape<O>> {
    return new Promise((resolve, reject) => {
      const lane = ABOUT_HOLDS.has(method.name) ? this.#urgent : this.#ordinary;
      lane.push({ method, request, size, resolve: resolve as PendingCall["resolve"], reject });
      this.#schedule();
    });
  }

  /** For the calls that a Batch cannot carry. They may be slow, and must not hold the others up. */
  bypass<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
  ): Promise<MessageShape<O>> {
    return new Promise((resolve, reject) => {
      const refusal = this.#breaker.refusal();
      if (refusal) throw refusal;
      this.#breaker.noteAdmitted();
      void this.#sender.send([
        { method, request, resolve: resolve as PendingCall["resolve"], reject },
      ]);
    });
  }

  close(): void {
    this.#closeWhenEmpty = true;
    this.#schedule();
  }

  /** A tick comes before any I/O or timer, but after the callers who are ready to run. */
  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    process.nextTick(this.#dispatch);
  }

  readonly #dispatch = (): void => {
    this.#isScheduled = false;
    while (this.#refuseIfOpen() > 0 && this.#requestCount < MAX_REQUESTS) {
      this.#requestCount += 1;
      void this.#sender.send(this.#takeRequest()).then(() => {
        this.#requestCount -= 1;
        this.#schedule();
      });
    }
    if (this.#closeWhenEmpty && this.#urgent.length + this.#ordinary.length === 0) {
      this.#closeWhenEmpty = false;
      this.#channel.close();
    }
  };

  /** Fails the calls that an open breaker stops. Returns how many calls are left. */
  #refuseIfOpen(): number {
    const refusal = this.#ordinary.length > 0 && this.#breaker.refusal();
    if (refusal) for (const call of this.#ordinary.splice(0)) call.reject(refusal);
    return this.#urgent.length + this.#ordinary.length;
  }

  /** The oldest calls that fit one request, and at least one. */
  #takeRequest(): QueuedCall[] {
    const calls: QueuedCall[] = [];
    const total: Size = { itemCount: 0, originalCount: 0, byteCount: 0 };
    for (const lane of [this.#urgent, this.#ordinary]) {
      let takenCount = 0;
      for (const call of lane) {
        total.itemCount += call.size.itemCount;
        total.originalCount += call.size.originalCount;
        total.byteCount += call.size.byteCount;
        if (calls.length > 0 && !fitsBatch(calls.length + 1, total)) break;
        calls.push(call);
        takenCount += 1;
      }
      lane.splice(0, takenCount);
      if (lane === this.#ordinary && takenCount > 0) this.#breaker.noteAdmitted();
    }
    return calls;
  }
}

function fitsBatch(callCount: number, { itemCount, originalCount, byteCount }: Size): boolean {
  return (
    callCount <= MAX_BATCH_CALLS &&
    itemCount <= MAX_ITEMS &&
    originalCount <= MAX_BATCH_ORIGINALS &&
    byteCount <= MAX_BATCH_BYTES
  );
}
