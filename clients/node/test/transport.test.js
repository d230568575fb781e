import assert from "node:assert/strict";
import { constants, createServer } from "node:http2";
import { test } from "node:test";
import { connect, sharedOracle, until } from "./support/oracle.js";
import { runModule } from "./support/programs.js";
import { listen, relayTo } from "./support/relay.js";

const oracle = sharedOracle();
const GRPC = { ":status": 200, "content-type": "application/grpc" };
/** A framed ForgetUserResponse with a count of 7. */
const REPLY = [0, 0, 0, 0, 2, 8, 7];

/** Calls a server that answers as the real one never would. */
async function callWith(t, answer) {
  let attemptCount = 0;
  const server = createServer().on("stream", (stream) => {
    attemptCount += 1;
    answer(stream.on("error", () => {}).resume());
  });
  const { client, user } = connect(await listen(t, server));
  const result = await client.forgetUser({ user }).catch((error) => error);
  return { result, attemptCount };
}

const replyWith =
  (bytes, trailers = { "grpc-status": "0" }) =>
  async (stream) => {
    stream.respond(GRPC, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers(trailers));
    for (const byte of bytes) await new Promise((sent) => stream.write(Buffer.of(byte), sent));
    stream.end();
  };
const headersOnly = (headers) => (stream) => stream.respond(headers, { endStream: true });

test("a reply may come a byte at a time", async (t) => {
  assert.deepEqual((await callWith(t, replyWith(REPLY))).result, { forgottenCount: 7 });
});

const MALFORMED = /^INTERNAL \(REPLY_MALFORMED\)/;
const oddStatus = {
  "grpc-status": "9",
  "grpc-message": "caf%C3%A9 100%",
  "grpc-status-details-bin": "Gv8",
};
const faults = [
  ["no reply", replyWith([]), MALFORMED, 1],
  ["half a reply", replyWith(REPLY.slice(0, -1)), MALFORMED, 1],
  ["two replies", replyWith([...REPLY, ...REPLY]), MALFORMED, 1],
  ["a compressed reply", replyWith(REPLY.with(0, 1)), MALFORMED, 1],
  ["a reply of 4 GiB", replyWith([0, 255, 255, 255, 255]), MALFORMED, 1],
  ["a reply that is not protobuf", replyWith([0, 0, 0, 0, 1, 255]), MALFORMED, 1],
  ["an error after a reply", replyWith(REPLY, { "grpc-status": "13" }), /^INTERNAL: /, 1],
  ["an odd status", headersOnly({ ...GRPC, ...oddStatus }), /^FAILED_PRECONDITION: café 100%$/, 1],
  ["a web page", headersOnly({ "content-type": "text/html" }), /^UNKNOWN: .*HTTP 200/, 1],
  ["HTTP 401", headersOnly({ ":status": 401 }), /^UNAUTHENTICATED/, 1],
  ["HTTP 502", headersOnly({ ":status": 502 }), /^UNAVAILABLE/, 3],
  ["a reset", (stream) => stream.close(constants.NGHTTP2_INTERNAL_ERROR), /^UNAVAILABLE/, 3],
  [
    "a reply with no status",
    (stream) => (stream.respond(GRPC), stream.end(Buffer.from(REPLY))),
    /^UNAVAILABLE/,
    3,
  ],
];
for (const [name, answer, message, attemptCount] of faults) {
  test(`${name} is an error, and is ${attemptCount > 1 ? "" : "not "}retried`, async (t) => {
    const called = await callWith(t, answer);
    assert.match(called.result.message, message);
    assert.equal(called.attemptCount, attemptCount);
  });
}

test("close drops the connection after the calls that were still queued", async (t) => {
  const relay = await relayTo(t, oracle);
  const { client, user } = connect(relay);
  const kept = client.filter(user, ["a"]);
  client.close();
  assert.deepEqual(await kept, ["a"]);
  await until(() => relay.sockets[0].destroyed);
});

test("a stream that is dropped half way is released when it is collected", async () => {
  const source = `
    import { setTimeout as sleep } from "node:timers/promises";
    import { Client } from "dedup-oracle";
    const client = new Client({ timeoutMs: 60_000 });
    const [user, texts] = ["dropped", ["a", "b", "c"]];
    const verdicts = async () => String((await client.check({ user, texts })).verdicts);
    let stream = client.checkAndReserveStream(texts.map((text) => ({ user, texts: [text] })));
    await stream.next();
    while ((await verdicts()) !== "duplicate,duplicate,duplicate") await sleep(10);
    stream = undefined;
    while ((await verdicts()) !== "duplicate,new,new") await sleep(10, gc());
    console.log("released");`;
  const env = { DEDUP_ORACLE_SERVER: oracle.address, NODE_OPTIONS: "--expose-gc" };
  assert.equal((await runModule(source, env)).stdout, "released\n");
});
