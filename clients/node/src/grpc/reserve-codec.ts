// Shortcuts for the most frequent messages: reserves by digest, and their plain replies. Each gives
// undefined for anything else, which is left to the protobuf library.

import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import type * as wire from "../generated/dedup/v1/dedup_pb.js";

const { LengthDelimited } = WireType;
const tag = (fieldNumber: number): number => (fieldNumber << 3) | LengthDelimited;

/** `BatchRequest.calls` and `BatchResponse.results`. */
const ELEMENT = tag(1);
/** `check_and_reserve`, in `BatchCall` and in `BatchResult`. */
const RESERVE = tag(1);
const REQUEST = { user: tag(1), namespace: tag(4), reservationId: tag(7), digests: tag(9) };
const REPLY = { keep: tag(1), verdicts: tag(2), reservationId: tag(3) };

/** Shared, so that its buffer is allocated once. */
const writer = new BinaryWriter();

export function encodeReserve(request: wire.CheckAndReserveRequest): Uint8Array | undefined {
  if (!isPlain(request)) return undefined;
  writeRequest(request);
  return writer.finish();
}

export function encodeBatch({ calls }: wire.BatchRequest): Uint8Array | undefined {
  const requests = [];
  for (const { call } of calls) {
    if (call.case !== "checkAndReserve" || !isPlain(call.value)) return undefined;
    requests.push(call.value);
  }
  for (const request of requests) {
    writer.uint32(ELEMENT).fork().uint32(RESERVE).fork();
    writeRequest(request);
    writer.join().join();
  }
  return writer.finish();
}

export function decodeReserve(bytes: Uint8Array): wire.CheckAndReserveResponse | undefined {
  return readReply(new BinaryReader(bytes), bytes.length);
}

export function decodeBatch(bytes: Uint8Array): wire.BatchResponse | undefined {
  const reader = new BinaryReader(bytes);
  const results: wire.BatchResult[] = [];
  while (reader.pos < bytes.length) {
    if (reader.uint32() !== ELEMENT) return undefined;
    const end = readEnd(reader);
    if (reader.pos === end || reader.uint32() !== RESERVE || readEnd(reader) !== end)
      return undefined;
    const value = readReply(reader, end);
    if (!value) return undefined;
    results.push({ $typeName: "dedup.v1.BatchResult", result: { case: "checkAndReserve", value } });
  }
  return { $typeName: "dedup.v1.BatchResponse", results };
}

function isPlain(request: wire.CheckAndReserveRequest): boolean {
  const { hashes, texts, window, lease, includeOriginals } = request;
  return hashes.length + texts.length === 0 && !window && !lease && !includeOriginals;
}

function writeRequest(request: wire.CheckAndReserveRequest): void {
  writer.uint32(REQUEST.user).string(request.user);
  if (request.namespace) writer.uint32(REQUEST.namespace).string(request.namespace);
  writer.uint32(REQUEST.reservationId).string(request.reservationId);
  writer.uint32(REQUEST.digests).bytes(request.digests);
}

/** Leaves the reservation id out, since the client chose it. */
function readReply(reader: BinaryReader, end: number): wire.CheckAndReserveResponse | undefined {
  const keep: boolean[] = [];
  const verdicts: wire.Verdict[] = [];
  while (reader.pos < end) {
    const field = reader.uint32();
    if (field !== REPLY.keep && field !== REPLY.verdicts && field !== REPLY.reservationId)
      return undefined;
    const fieldEnd = readEnd(reader);
    if (fieldEnd > end) return undefined;
    if (field === REPLY.reservationId) reader.pos = fieldEnd;
    while (reader.pos < fieldEnd) {
      if (field === REPLY.keep) keep.push(reader.bool());
      // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- the enum is open
      else verdicts.push(reader.int32());
    }
    if (reader.pos !== fieldEnd) return undefined;
  }
  const $typeName = "dedup.v1.CheckAndReserveResponse";
  return { $typeName, keep, verdicts, reservationId: "", hashes: [], originals: [] };
}

/** Reads a length, and gives the position at which that many bytes end. */
function readEnd(reader: BinaryReader): number {
  const end = reader.uint32() + reader.pos;
  if (end > reader.len) throw new RangeError("premature EOF");
  return end;
}
