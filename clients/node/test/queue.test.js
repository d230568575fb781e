import assert from "node:assert/strict";
import { test } from "node:test";
import { contentHash } from "dedup-oracle";
import { connect, mustNotRun, numbered, sharedOracle } from "./support/oracle.js";
import { hangingOracle, relayTo } from "./support/relay.js";

const oracle = sharedOracle();
const leaseMs = 600_000;

test("a lone call is its own RPC, and calls of one tick share a Batch", async (t) => {
  const relay = await relayTo(t, oracle);
  const { client, user } = connect(relay);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  await client.filter(user, ["a"]);
  const [kept, refused, checked] = await Promise.allSettled([
    client.filter(user, ["a", "b"]),
    client.check({ user: " ", texts: ["a"] }),
    client.check({ user, hashes: [contentHash("a"), "a".repeat(32)] }),
  ]);
  assert.deepEqual(kept.value, ["b"]);
  assert.equal(refused.reason.reason, "USER_INVALID");
  assert.deepEqual(checked.value.verdicts, ["duplicate", "new"]);
  assert.deepEqual(relay.calls, ["CheckAndReserve", "Batch"]);
});

const limits = [
  ["calls", 1_000, { texts: ["a"] }],
  ["items", 4, { texts: numbered(2_500) }],
  ["originals", 4, { texts: numbered(200), includeOriginals: true }],
  ["bytes", 3, { texts: numbered(300), ifReceipts: Array(300).fill("r".repeat(4096)) }],
];
for (const [name, callCount, request] of limits) {
  test(`a Batch keeps to its limit on ${name}`, async (t) => {
    const relay = await relayTo(t, oracle);
    const { client, user } = connect(relay);
    const method = request.ifReceipts ? "forget" : "check";
    await Promise.all(numbered(callCount + 1).map(() => client[method]({ user, ...request })));
    assert.deepEqual(relay.calls, ["Batch", request.ifReceipts ? "Forget" : "Check"]);
  });
}

test("a commit passes the reserves that wait before it", async (t) => {
  const relay = await relayTo(t, oracle);
  const { client, user } = connect(relay);
  const { reservationId } = await client.checkAndReserve({ user, texts: ["a"], leaseMs });
  const large = { user, texts: numbered(801), includeOriginals: true };
  const reserves = numbered(8).map(() => client.checkAndReserve(large));
  await Promise.all([...reserves, client.commit({ user, texts: ["a"], reservationId })]);
  assert.equal(relay.calls[1], "Commit");
});

test("when the oracle hangs, three requests wait and the other calls fail unsent", async (t) => {
  const { client, user } = connect(await hangingOracle(t), { timeoutMs: 50 });
  const large = { user, texts: numbered(801), includeOriginals: true };
  const results = await Promise.allSettled(numbered(40).map(() => client.check(large)));
  const causes = results.map(({ reason }) => reason.reason || reason.code);
  // The first two failures each free a request before the third opens the breaker.
  assert.deepEqual(causes.slice(0, 3), Array(3).fill("DEADLINE_EXCEEDED"));
  assert.deepEqual(causes.slice(5), Array(35).fill("CIRCUIT_OPEN"));
});

test("an abort frees what a reserve with no answer may hold", async (t) => {
  const relay = await relayTo(t, oracle);
  const { client, user, verdicts } = connect(relay);
  const controller = new AbortController();
  relay.fault = (name) => name === "CheckAndReserve" && (controller.abort(), "lose reply");
  const aborted = client.guard(user, ["a"], mustNotRun, { signal: controller.signal });
  await assert.rejects(aborted, { name: "AbortError" });
  assert.deepEqual(await verdicts("a"), ["new"]);
});
