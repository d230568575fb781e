import {
  constants,
  type ClientHttp2Stream,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
} from "node:http2";
import { DedupError, expectDedupError, malformedReply } from "../errors.js";
import type { Connection } from "./connection.js";
import { frame, FrameReader } from "./frames.js";
import { statusOfHeaders, statusOfTrailers, unreachable, type Status } from "./status.js";

/** One gRPC call, in which each message gets one reply. It must be ended. */
export class Call {
  readonly #connection: Connection;
  readonly #stream: ClientHttp2Stream;
  readonly #frames = new FrameReader();
  readonly #replies: Buffer[] = [];
  #unansweredCount = 0;
  #status: Status | undefined;
  /** Whether no more replies can come. The status may be read before the last of them. */
  #isOver = false;
  #onProgress: (() => void) | undefined;

  constructor(connection: Connection, headers: OutgoingHttpHeaders) {
    this.#connection = connection;
    this.#stream = connection.startCall(headers);
    let cause: unknown = "the connection was lost, or the call was reset";
    this.#stream
      .on("response", (response) => {
        this.#status ??= statusOfHeaders(response);
        if (this.#status) this.#finish(this.#status);
      })
      .on("data", (chunk: Buffer) => {
        if (!this.#isOver) this.#read(chunk);
      })
      .on("trailers", (trailers: IncomingHttpHeaders) => {
        this.#status ??= statusOfTrailers(trailers);
        if (this.#unansweredCount === 0) this.#finish(this.#status);
      })
      .on("end", () => {
        if (this.#status) this.#finish(this.#status);
      })
      .on("error", (error: Error) => (cause = error))
      .on("close", () => {
        if (this.#status) this.#finish(this.#status);
        else this.#giveUp(unreachable(connection.authority, cause));
      });
  }

  get expectsReplies(): boolean {
    return this.#unansweredCount > 0 && !this.#isOver;
  }

  /** Sends the call's only message. Returns the reply once the server has said that all is well. */
  async exchange(message: Uint8Array, timeoutMs: number): Promise<Buffer> {
    this.#unansweredCount = 1;
    this.#stream.end(frame(message));
    await this.#until(() => this.#isOver, timeoutMs);
    if (this.#status instanceof DedupError) throw this.#status;
    const [reply] = this.#replies;
    if (!reply) throw malformedReply("the call ended without a reply");
    return reply;
  }

  send(message: Uint8Array): void {
    this.#unansweredCount += 1;
    if (!this.#isOver) this.#stream.write(frame(message));
  }

  /** The next reply. Those that came before a failure are still delivered. */
  async receive(timeoutMs: number): Promise<Buffer> {
    await this.#until(() => this.#isOver || this.#replies.length > 0, timeoutMs);
    const reply = this.#replies.shift();
    if (reply) return reply;
    if (this.#status instanceof DedupError) throw this.#status;
    throw new DedupError("UNAVAILABLE", "", "the server ended the stream");
  }

  end(): void {
    const closesByItself = this.#status === "OK" && this.#stream.writableEnded;
    this.#finish("OK");
    if (!closesByItself) this.#stream.close(constants.NGHTTP2_CANCEL);
    this.#connection.endCall();
  }

  #read(chunk: Buffer): void {
    try {
      for (const reply of this.#frames.read(chunk)) {
        if (this.#unansweredCount === 0) throw malformedReply("a reply answers no request");
        this.#unansweredCount -= 1;
        this.#replies.push(reply);
      }
      this.#onProgress?.();
    } catch (error) {
      this.#finish(expectDedupError(error));
    }
  }

  #until(isReady: () => boolean, timeoutMs: number): Promise<void> | undefined {
    if (isReady()) return undefined;
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        // If the event loop was blocked the answer may be here, unread. Let it be read first.
        setImmediate(() => {
          if (this.#onProgress !== onProgress) return;
          const message = `${this.#connection.authority} did not answer in time`;
          this.#giveUp(new DedupError("DEADLINE_EXCEEDED", "", message));
        });
      }, timeoutMs);
      const onProgress = (): void => {
        if (!isReady()) return;
        clearTimeout(timer);
        this.#onProgress = undefined;
        resolve();
      };
      this.#onProgress = onProgress;
    });
  }

  #giveUp(failure: DedupError): void {
    // The connection may be dead without knowing it.
    this.#connection.retire();
    this.#finish(failure);
  }

  #finish(status: Status): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#status = status;
    this.#onProgress?.();
  }
}
