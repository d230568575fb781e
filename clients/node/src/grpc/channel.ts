import type { OutgoingHttpHeaders } from "node:http2";
import type {
  DescMessage,
  DescMethod,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { Call } from "./call.js";
import { decode, encode } from "./codec.js";
import { Connection } from "./connection.js";
import type { Endpoint } from "./endpoint.js";
import { unreachable } from "./status.js";

/** Makes calls to one endpoint, connecting when the first needs it and again after a failure. */
export class Channel {
  readonly timeoutMs: number;
  readonly #endpoint: Endpoint;
  #connection: Connection | undefined;

  constructor(endpoint: Endpoint, timeoutMs: number) {
    this.#endpoint = endpoint;
    this.timeoutMs = timeoutMs;
  }

  /** One attempt. Whatever goes wrong on the way is thrown as a DedupError. */
  async unary<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
    timeoutMs: number,
  ): Promise<MessageShape<O>> {
    const message = encode(method.input, request);
    const call = this.startCall(method, timeoutMs);
    try {
      return decode(method.output, await call.exchange(message, timeoutMs));
    } finally {
      call.end();
    }
  }

  startCall(method: Pick<DescMethod, "parent" | "name">, timeoutMs?: number): Call {
    const { authority, token } = this.#endpoint;
    const headers: OutgoingHttpHeaders = {
      ":method": "POST",
      ":path": `/${method.parent.typeName}/${method.name}`,
      "content-type": "application/grpc",
      te: "trailers",
    };
    if (timeoutMs !== undefined) headers["grpc-timeout"] = `${timeoutMs}m`;
    if (token) headers.authorization = `Bearer ${token}`;
    try {
      if (!this.#connection?.usable) this.#connection = new Connection(this.#endpoint);
      return new Call(this.#connection, headers);
    } catch (cause) {
      this.close();
      throw unreachable(authority, cause);
    }
  }

  close(): void {
    this.#connection?.retire();
  }
}
