import { randomBytes } from "node:crypto";

const PREFIX = randomBytes(15).toString("base64url");
let count = 0;

/**
 * Unique through 120 random bits and a counter. It stays within 32 characters, which the protobuf
 * library encodes and decodes several times as fast as a UUID's 36.
 */
export function newReservationId(): string {
  count += 1;
  return PREFIX + count.toString(36);
}
