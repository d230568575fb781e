/** gRPC's status codes, each at its number. */
export const STATUS_CODES = [
  "OK",
  "CANCELLED",
  "UNKNOWN",
  "INVALID_ARGUMENT",
  "DEADLINE_EXCEEDED",
  "NOT_FOUND",
  "ALREADY_EXISTS",
  "PERMISSION_DENIED",
  "RESOURCE_EXHAUSTED",
  "FAILED_PRECONDITION",
  "ABORTED",
  "OUT_OF_RANGE",
  "UNIMPLEMENTED",
  "INTERNAL",
  "UNAVAILABLE",
  "DATA_LOSS",
  "UNAUTHENTICATED",
] as const;

/** The name of a gRPC status code. */
export type StatusCode = (typeof STATUS_CODES)[number];

/** A call to the oracle failed, or its answer cannot be used. */
export class DedupError extends Error {
  override readonly name = "DedupError";
  readonly code: StatusCode;
  /** A stable name for the cause, such as `TOKEN_INVALID`. Empty if there is none. */
  readonly reason: string;

  constructor(code: StatusCode, reason: string, message: string, options?: ErrorOptions) {
    super(`${code}${reason && ` (${printable(reason)})`}: ${printable(message)}`, options);
    this.code = code;
    this.reason = reason;
  }
}

/** Thrown by a guarded write to say that its unsettled items were surely not stored. */
export class NotWritten extends Error {
  override readonly name = "NotWritten";
}

export function statusCode(number: number): StatusCode {
  return STATUS_CODES[number] ?? "UNKNOWN";
}

/** Whether the oracle was away or too slow. Any other failure shows that it is there. */
export function isOutage({ code }: DedupError): boolean {
  return code === "UNAVAILABLE" || code === "DEADLINE_EXCEEDED";
}

export function serverTooOld(sign: string): DedupError {
  const message = `upgrade the server, which is older than this client: ${sign}`;
  return new DedupError("UNIMPLEMENTED", "", message);
}

export function malformedReply(message: string): DedupError {
  return new DedupError("INTERNAL", "REPLY_MALFORMED", message);
}

/** Passes on what the oracle may cause, and rethrows the rest: a bug is no reason to fail open. */
export function expectDedupError(error: unknown): DedupError {
  if (error instanceof DedupError) return error;
  throw error;
}

function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
