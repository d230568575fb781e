import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, numbered, oracleFor, sharedOracle } from "./support/oracle.js";

const oracle = sharedOracle();

async function collect(stream, into = []) {
  for await (const { response, error } of stream) into.push(error?.reason ?? response.verdicts[0]);
  return into;
}

test("answers come in order, and a bad request does not end the stream", async () => {
  const { client, user } = connect(oracle);
  const requests = [{ texts: ["a"] }, { hashes: ["xyz"] }, { texts: [""] }, { texts: ["a"] }];
  const stream = client.checkAndReserveStream(requests.map((items) => ({ user, ...items })));
  assert.deepEqual(await collect(stream), ["new", "HASH_INVALID", "TEXT_EMPTY", "duplicate"]);
  assert.deepEqual(await collect(client.checkAndReserveStream([])), []);
});

test("a request may wait for the last one's answer", async () => {
  const { client, user } = connect(oracle);
  let answered;
  async function* requests() {
    for (let turn = 0; turn < 3; turn++) {
      const answer = new Promise((resolve) => (answered = resolve));
      yield { user, texts: ["a"] };
      await answer;
    }
  }
  const kept = [];
  for await (const { response } of client.checkAndReserveStream(requests())) {
    kept.push(...response.keep);
    answered();
  }
  assert.deepEqual(kept, [true, false, false]);
});

test("a long stream runs a bounded way ahead of its reader", async () => {
  const { client, user } = connect(oracle);
  let lead = 0;
  function* requests() {
    for (const text of numbered(1_000)) {
      assert.ok(++lead < 70);
      yield { user, texts: [text] };
    }
  }
  for await (const { response } of client.checkAndReserveStream(requests())) {
    assert.deepEqual(response.keep, [true]);
    lead--;
  }
  assert.equal((await client.getStats({ user })).entryCount, 1_000);
});

test("leaving early frees the items of requests that were sent ahead", async () => {
  const { client, user, verdicts } = connect(oracle);
  const texts = numbered(200);
  const stream = client.checkAndReserveStream(texts.map((text) => ({ user, texts: [text] })));
  await stream.next();
  await stream.return();
  assert.deepEqual(await verdicts(...texts), ["duplicate", ...Array(199).fill("new")]);
});

test("an error of the source comes after the answers before it", async () => {
  const { client, user } = connect(oracle);
  function* requests() {
    yield { user, texts: ["a"] };
    throw new Error("the source broke");
  }
  const seen = [];
  await assert.rejects(collect(client.checkAndReserveStream(requests()), seen), /source broke/);
  assert.deepEqual(seen, ["new"]);
});

test("a server that goes away ends the stream with an error", async (t) => {
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    const doomed = await oracleFor(t);
    const { client, user } = connect(doomed);
    let stopped;
    async function* requests() {
      const gone = new Promise((resolve) => (stopped = resolve));
      yield { user, texts: ["a"] };
      await gone;
      yield { user, texts: ["b"] };
    }
    const stream = client.checkAndReserveStream(requests());
    assert.deepEqual((await stream.next()).value.response.keep, [true]);
    stopped(await doomed.stop(signal));
    await assert.rejects(stream.next(), { code: "UNAVAILABLE" });
  }
});
