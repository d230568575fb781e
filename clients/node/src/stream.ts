import { Readable } from "node:stream";
import { readAnswers, requestHashes, reserveRequest, toCheckResponse, toError } from "./convert.js";
import { expectDedupError, malformedReply, type DedupError } from "./errors.js";
import {
  DedupService,
  type CheckAndReserveStreamResponse as Reply,
} from "./generated/dedup/v1/dedup_pb.js";
import type { Call } from "./grpc/call.js";
import type { Channel } from "./grpc/channel.js";
import { decode, encode } from "./grpc/codec.js";
import type { CheckAndReserveRequest, StreamResult } from "./messages.js";
import type { Rpcs } from "./rpcs.js";

const method = DedupService.method.checkAndReserveStream;
/** How far sending may run ahead of the caller's reading. */
const MAX_UNREAD = 64;

type Requests = Iterable<CheckAndReserveRequest> | AsyncIterable<CheckAndReserveRequest>;

interface Sent {
  call: Call;
  request: CheckAndReserveRequest;
  hashes: string[];
  reservationId: string;
}

/** What became of one request. Failures queue too, so that earlier answers are still delivered. */
type Step = Sent | { refused: DedupError } | { thrown: unknown };

/** A generator that is dropped half way never runs its `finally`. */
const dropped = new FinalizationRegistry<Stream>((stream) => void stream.close());

export function checkAndReserveStream(
  channel: Channel,
  rpcs: Rpcs,
  requests: Requests,
): AsyncGenerator<StreamResult, void, undefined> {
  const stream = new Stream(channel, rpcs);
  const results = stream.run(requests);
  dropped.register(results, stream);
  return results;
}

class Stream {
  readonly #channel: Channel;
  readonly #rpcs: Rpcs;
  readonly #unread = new Set<Sent>();
  /** Started by the first request. */
  #call: Call | undefined;
  #isClosed = false;

  constructor(channel: Channel, rpcs: Rpcs) {
    this.#channel = channel;
    this.#rpcs = rpcs;
  }

  async *run(requests: Requests): AsyncGenerator<StreamResult, void, undefined> {
    try {
      const steps = Readable.from(this.#sendAll(requests), { highWaterMark: MAX_UNREAD });
      for await (const step of steps as AsyncIterable<Step>) {
        if ("thrown" in step) throw step.thrown;
        yield "refused" in step ? { error: step.refused } : await this.#receive(step);
      }
    } finally {
      await this.close();
    }
  }

  /** Frees what was granted to requests whose answers the caller will never see. */
  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    try {
      // A release must not overtake its request.
      while (this.#call?.expectsReplies) await this.#call.receive(this.#channel.timeoutMs);
    } catch {
      // The releases are still worth trying.
    }
    this.#call?.end();
    await Promise.all(
      [...this.#unread].map(({ request, hashes, reservationId }) =>
        this.#rpcs.abandon({ ...request, reservationId }, hashes),
      ),
    );
  }

  async *#sendAll(requests: Requests): AsyncGenerator<Step> {
    try {
      for await (const request of requests) {
        if (this.#isClosed) return;
        yield this.#send(request);
      }
    } catch (thrown) {
      yield { thrown };
    }
  }

  #send(request: CheckAndReserveRequest): Step {
    let hashes, fields;
    try {
      hashes = requestHashes(request);
      fields = this.#rpcs.queryFields(request);
    } catch (error) {
      return { refused: expectDedupError(error) };
    }
    const call = (this.#call ??= this.#channel.startCall(method));
    call.send(encode(method.input, { request: reserveRequest(fields, hashes) }));
    const sent = { call, request: { ...request }, hashes, reservationId: fields.reservationId };
    this.#unread.add(sent);
    return sent;
  }

  async #receive(sent: Sent): Promise<StreamResult> {
    const reply = decode(method.output, await sent.call.receive(this.#channel.timeoutMs));
    const result = this.#toResult(sent, reply);
    this.#unread.delete(sent);
    return result;
  }

  #toResult({ request, hashes, reservationId }: Sent, { result }: Reply): StreamResult {
    if (result.case === "error") return { error: toError(result.value) };
    if (result.case !== "response")
      throw malformedReply("the answer is neither response nor error");
    const { appliedWindow } = result.value;
    this.#rpcs.noteWindow(appliedWindow);
    const answers = readAnswers(result.value, hashes.length);
    return {
      response: { ...toCheckResponse(request, hashes, answers, appliedWindow), reservationId },
    };
  }
}
