import assert from "node:assert/strict";
import { test } from "node:test";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";

const internal = (path) => import(new URL(path, import.meta.resolve("dedup-oracle")));
const { decode, encode } = await internal("grpc/codec.js");
const wire = await internal("generated/dedup/v1/dedup_pb.js");

const reserve = (value) => ({ case: "checkAndReserve", value });
const bytesOf = (schema, message) => toBinary(schema, create(schema, message));

test("reserves are encoded as the protobuf library encodes them", () => {
  const plain = { user: "zoë", reservationId: "id", digests: new Uint8Array(20_000).fill(7) };
  const extras = [
    {},
    { namespace: "notes" },
    { hashes: ["a"] },
    { texts: ["a"] },
    { window: { seconds: 1n } },
    { lease: { seconds: 1n } },
    { includeOriginals: true },
  ];
  for (const request of extras.map((extra) => ({ ...plain, ...extra }))) {
    const batch = { calls: [{ call: reserve(plain) }, { call: reserve(request) }] };
    for (const [schema, message] of [
      [wire.CheckAndReserveRequestSchema, request],
      [wire.BatchRequestSchema, batch],
    ]) {
      assert.deepEqual(encode(schema, message), bytesOf(schema, message));
    }
  }
});

test("replies are decoded as the library decodes them, and refused if they are cut", () => {
  const schema = wire.BatchResponseSchema;
  const plain = { keep: [true, false], verdicts: [1, 300] };
  const results = [
    reserve(plain),
    reserve({}),
    reserve({ ...plain, originals: [{ index: 1, receipt: "row" }] }),
    reserve({ ...plain, appliedWindow: { seconds: 1n } }),
    { case: "error", value: { code: 3 } },
    { case: undefined },
  ];
  for (const result of results) {
    const bytes = bytesOf(schema, { results: [{ result }, { result: reserve(plain) }] });
    assert.deepEqual(decode(schema, bytes), fromBinary(schema, bytes));
    assert.throws(() => decode(schema, bytes.subarray(0, -1)), /not a BatchResponse/);
  }
});
