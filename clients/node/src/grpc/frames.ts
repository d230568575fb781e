// gRPC puts five bytes before each message: a compression flag, and the length.

import { malformedReply } from "../errors.js";
import { MAX_MESSAGE_BYTES } from "../limits.js";

const PREFIX_BYTES = 5;

export function frame(message: Uint8Array): Buffer {
  const framed = Buffer.allocUnsafe(PREFIX_BYTES + message.length);
  framed[0] = 0;
  framed.writeUInt32BE(message.length, 1);
  framed.set(message, PREFIX_BYTES);
  return framed;
}

/** Finds the messages in a stream of chunks. */
export class FrameReader {
  #chunks: Buffer[] = [];
  #byteCount = 0;
  /** Chunks are joined only once there are this many bytes, so a large message is copied once. */
  #neededCount = PREFIX_BYTES;

  /** Returns the messages that this chunk completes. */
  read(chunk: Buffer): Buffer[] {
    this.#chunks.push(chunk);
    this.#byteCount += chunk.length;
    if (this.#byteCount < this.#neededCount) return [];

    const messages = [];
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    while (rest.length >= (this.#neededCount = frameBytes(rest))) {
      messages.push(rest.subarray(PREFIX_BYTES, this.#neededCount));
      rest = rest.subarray(this.#neededCount);
    }
    this.#chunks = rest.length > 0 ? [rest] : [];
    this.#byteCount = rest.length;
    return messages;
  }
}

/** The size of the first frame, as far as these bytes tell. */
function frameBytes(bytes: Buffer): number {
  if (bytes.length < PREFIX_BYTES) return PREFIX_BYTES;
  if (bytes[0] !== 0) throw malformedReply("the reply is compressed, which was not asked for");
  const length = bytes.readUInt32BE(1);
  if (length <= MAX_MESSAGE_BYTES) return PREFIX_BYTES + length;
  throw malformedReply(`the reply has ${length} bytes; at most ${MAX_MESSAGE_BYTES} are allowed`);
}
