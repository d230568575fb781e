import { setTimeout as sleep } from "node:timers/promises";
import { create, type DescMethodUnary, type Message } from "@bufbuild/protobuf";
import { at } from "./arguments.js";
import type { Breaker } from "./breaker.js";
import { expectLength, toError } from "./convert.js";
import { DedupError, expectDedupError, isOutage, malformedReply, serverTooOld } from "./errors.js";
import { DedupService, type BatchCall, type BatchRequest } from "./generated/dedup/v1/dedup_pb.js";
import type { Channel } from "./grpc/channel.js";

const MAX_ATTEMPTS = 3;
const FIRST_RETRY_MS = 25;

/** A unary call whose caller is waiting. */
export interface PendingCall {
  method: DescMethodUnary;
  request: Record<string, unknown>;
  resolve: (reply: Message) => void;
  reject: (error: unknown) => void;
}

/** Sends calls in one request, with retries, and tells the breaker how it went. */
export class Sender {
  readonly #channel: Channel;
  readonly #breaker: Breaker;

  constructor(channel: Channel, breaker: Breaker) {
    this.#channel = channel;
    this.#breaker = breaker;
  }

  /** Settles each call as soon as it can. Their timeout starts now. Never rejects. */
  async send(calls: readonly PendingCall[]): Promise<void> {
    const deadline = performance.now() + this.#channel.timeoutMs;
    const remainingMs = (): number => Math.max(1, Math.ceil(deadline - performance.now()));
    let wasAnswered = false;
    try {
      for (let attempt = 1, open = calls; ; attempt++) {
        const results = await this.#attempt(open, remainingMs());
        const pauseMs = jittered(FIRST_RETRY_MS * 2 ** (attempt - 1));
        const mayRetry = attempt < MAX_ATTEMPTS && pauseMs < remainingMs();
        const outages = results.filter(isUnanswered);
        if (outages.length < results.length) {
          wasAnswered = true;
          this.#breaker.noteAnswer();
        }
        open = open.filter((call, index) => {
          const result = at(results, index);
          if (!(result instanceof DedupError)) call.resolve(result);
          else if (mayRetry && result.code === "UNAVAILABLE") return true;
          else call.reject(result);
          return false;
        });
        if (open.length === 0) {
          if (!wasAnswered) this.#breaker.noteOutage(at(outages, 0));
          return;
        }
        await sleep(pauseMs);
      }
    } catch (bug) {
      for (const call of calls) call.reject(bug);
    }
  }

  /** One result a call. */
  async #attempt(calls: readonly PendingCall[], timeoutMs: number): Promise<Result[]> {
    try {
      if (calls.length > 1) return await this.#sendBatch(calls, timeoutMs);
      const { method, request } = at(calls, 0);
      return [await this.#channel.unary(method, request, timeoutMs)];
    } catch (error) {
      const failure = expectDedupError(error);
      const isTooOld = failure.code === "UNIMPLEMENTED";
      const name = calls.length > 1 ? "Batch" : at(calls, 0).method.name;
      const result = isTooOld ? serverTooOld(`it does not know ${name}`) : failure;
      return calls.map(() => result);
    }
  }

  async #sendBatch(calls: readonly PendingCall[], timeoutMs: number): Promise<Result[]> {
    // The cases of BatchCall and BatchResult are named after the methods.
    const request: BatchRequest = {
      $typeName: "dedup.v1.BatchRequest",
      calls: calls.map(({ method, request }) => ({
        $typeName: "dedup.v1.BatchCall",
        call: { case: method.localName, value: create(method.input, request) } as BatchCall["call"],
      })),
    };
    const { results } = await this.#channel.unary(DedupService.method.batch, request, timeoutMs);
    return expectLength(results, calls.length).map(({ result }, index) => {
      if (result.case === "error") return toError(result.value);
      if (result.case === at(calls, index).method.localName) return result.value;
      return malformedReply(`result ${index} of a batch is not of its call's kind`);
    });
  }
}

type Result = Message | DedupError;

function isUnanswered(result: Result): result is DedupError {
  return result instanceof DedupError && isOutage(result);
}

export function jittered(pauseMs: number): number {
  return pauseMs * (0.5 + Math.random() / 2);
}
