import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { NotWritten } from "dedup-oracle";
import { connect, mustNotRun, receipts, sharedOracle, statuses } from "./support/oracle.js";

const oracle = sharedOracle();
const leaseMs = 600_000;
const withReceipt = (receipt) => (batch) => batch.forEach((_, at) => batch.commit(at, receipt));

test("new items are written, and duplicates get their originals' receipts", async () => {
  const { client, user } = connect(oracle);
  await client.guard(user, ["a"], withReceipt("row 1"));
  const rows = ["a", "b", "b", "c"].map((body) => ({ body }));
  const write = (batch) => {
    assert.deepEqual(
      [batch, batch.places],
      [
        [rows[1], rows[3]],
        [1, 3],
      ],
    );
    batch.commit(0, "row 2");
  };
  const outcomes = await client.guard(user, rows, write, { text: (row) => row.body });
  assert.deepEqual(
    outcomes.map(({ item }) => item),
    rows,
  );
  assert.deepEqual(statuses(outcomes), ["duplicate", "written", "repeated", "written"]);
  assert.deepEqual(receipts(outcomes), ["row 1", "row 2", "row 2", ""]);
  assert.deepEqual(receipts(await client.guard(user, ["b", "c"], mustNotRun)), ["row 2", ""]);
  assert.deepEqual(await client.guard(user, [], mustNotRun), []);
});

const failures = [
  ["NotWritten releases", new NotWritten(), undefined, "new"],
  ["an error that notWritten knows releases", new RangeError(), () => true, "new"],
  ["any other error leaves the lease", new Error("timeout"), undefined, "pending"],
  ["a broken notWritten leaves the lease", new Error("timeout"), mustNotRun, "pending"],
  ["an async notWritten leaves the lease", new Error("timeout"), async () => false, "pending"],
];
for (const [name, error, notWritten, verdict] of failures) {
  test(name, async () => {
    const { client, user, verdicts } = connect(oracle);
    const write = (batch) => {
      batch.commit(0);
      throw error;
    };
    const guarded = client.guard(user, ["a", "b"], write, { leaseMs, notWritten });
    await assert.rejects(guarded, (thrown) => thrown === error);
    assert.deepEqual(await verdicts("a", "b"), ["duplicate", verdict]);
  });
}

const storeAllButB = async (text) => {
  await sleep(5);
  if (text === "b") throw new NotWritten("no room for b");
};
const carelessWrites = {
  "a list of promises": (batch) => batch.map(storeAllButB),
  "Promise.allSettled": (batch) => Promise.allSettled(batch.map(storeAllButB)),
  "a generator": function* () {},
};
for (const [name, write] of Object.entries(carelessWrites)) {
  test(`returning ${name} does not commit what was not stored`, async () => {
    const { client, user, verdicts } = connect(oracle);
    await assert.rejects(client.guard(user, ["a", "b"], write, { leaseMs }), /no room|generator/);
    assert.deepEqual(await verdicts("a", "b"), ["pending", "pending"]);
  });
}

test("a returned list of promises is awaited", async () => {
  const { client, user } = connect(oracle);
  const write = (batch) => batch.map((text, at) => sleep(5).then(() => batch.commit(at, text)));
  assert.deepEqual(receipts(await client.guard(user, ["a", "b"], write)), ["a", "b"]);
});

test("misuse of a batch is named", async () => {
  const { client, user, warnings } = connect(oracle);
  let ended;
  await client.guard(user, ["a"], (batch) => {
    assert.throws(() => batch.commit(1), /index must be a whole number from 0 to 0/);
    assert.throws(() => batch.commit(0, 7), /receipt must be a string, not number/);
    batch.commit(0, "r".repeat(4097));
    assert.throws(() => batch.release(0), /already settled/);
    ended = batch;
  });
  ended.release(0);
  assert.match(warnings[0], /receipt left out, it has 4097 bytes/);
  assert.match(warnings[1], /settled too late/);
  assert.deepEqual(receipts(await client.guard(user, ["a"], mustNotRun)), [""]);
  await assert.rejects(client.guard(user, ["a"]), /write must be a function/);
  await assert.rejects(client.guard(user, ["a"], mustNotRun, { leaseMs: 0 }), /leaseMs must be/);
});

test("a signal ends the wait, and frees items whose write has not begun", async () => {
  const { client, user, verdicts } = connect(oracle);
  await client.checkAndReserve({ user, texts: ["a"], leaseMs });
  const waiting = client.guard(user, ["a"], mustNotRun, { signal: AbortSignal.timeout(50) });
  await assert.rejects(waiting, { name: "TimeoutError" });

  const controller = new AbortController();
  const reserving = client.guard(user, ["b"], mustNotRun, { signal: controller.signal });
  controller.abort();
  await assert.rejects(reserving, { name: "AbortError" });
  assert.deepEqual(await verdicts("b"), ["new"]);
});

const doubts = [
  ["exists throws", "row 1", () => Promise.reject(new Error("secret")), /secret/],
  ["exists gives no boolean", "row 1", () => [], /exists must return a boolean, not object/],
];
for (const [name, receipt, exists, strictError] of doubts) {
  test(`a duplicate is written if ${name}`, async () => {
    const { client, user, warnings, verdicts } = connect(oracle);
    await client.guard(user, ["a"], withReceipt(receipt));
    assert.deepEqual(statuses(await client.guard(user, ["a"], () => {}, { exists })), ["written"]);
    assert.doesNotMatch(warnings.join(), /secret/);
    const strictly = client.guard(user, ["a", "b"], () => {}, { exists, strict: true });
    await assert.rejects(strictly, strictError);
    assert.deepEqual(await verdicts("b"), ["duplicate"]);
  });
}
