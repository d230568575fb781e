import type { IncomingHttpHeaders } from "node:http2";
import { unescape } from "node:querystring";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { DedupError, statusCode, type StatusCode } from "../errors.js";

// Field numbers in google.rpc.Status, google.protobuf.Any and google.rpc.ErrorInfo.
const STATUS_DETAILS = 3;
const ANY_TYPE_URL = 1;
const ANY_VALUE = 2;
const INFO_REASON = 1;

/** gRPC's reading of the HTTP statuses that a proxy may answer with. */
const HTTP_CODES: Partial<Record<number, StatusCode>> = {
  400: "INTERNAL",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "UNIMPLEMENTED",
  429: "UNAVAILABLE",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "UNAVAILABLE",
};

/** How a call ended. */
export type Status = "OK" | DedupError;

/** Undefined if a gRPC reply follows these headers. */
export function statusOfHeaders(headers: IncomingHttpHeaders): Status | undefined {
  if ("grpc-status" in headers) return statusOfTrailers(headers);
  const http = Number(headers[":status"]);
  if (http === 200 && headers["content-type"]?.startsWith("application/grpc")) return undefined;
  return new DedupError(HTTP_CODES[http] ?? "UNKNOWN", "", `the answer is HTTP ${http}, not gRPC`);
}

export function statusOfTrailers(trailers: IncomingHttpHeaders): Status {
  const code = trailers["grpc-status"];
  if (code === "0") return "OK";
  return new DedupError(
    statusCode(Number(code)),
    reasonOf(String(trailers["grpc-status-details-bin"] ?? "")),
    unescape(String(trailers["grpc-message"] ?? "")),
  );
}

export function unreachable(authority: string, cause: unknown): DedupError {
  const message = `cannot reach ${authority}: ${describe(cause)}`;
  return new DedupError("UNAVAILABLE", "", message, { cause });
}

function describe(cause: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (cause instanceof AggregateError) return cause.errors.map(describe).join(", ");
  if (!(cause instanceof Error)) return String(cause);
  return cause.cause ? describe(cause.cause) : cause.message.trim();
}

function reasonOf(details: string): string {
  try {
    const info = fields(Buffer.from(details, "base64"), STATUS_DETAILS).find((any) =>
      String(fields(any, ANY_TYPE_URL)).endsWith("/google.rpc.ErrorInfo"),
    );
    const value = info && fields(info, ANY_VALUE)[0];
    return value ? String(fields(value, INFO_REASON)) : "";
  } catch {
    // Unreadable details must not hide the code and the message.
    return "";
  }
}

/** The values of one length-delimited field of a message. */
function fields(message: Buffer, wanted: number): Buffer[] {
  const values = [];
  for (const reader = new BinaryReader(message); reader.pos < reader.len;) {
    const [number, type] = reader.tag();
    if (number === wanted) values.push(Buffer.from(reader.bytes()));
    else reader.skip(type, number);
  }
  return values;
}
