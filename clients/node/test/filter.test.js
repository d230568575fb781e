import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, numbered, oracleFor, sharedOracle } from "./support/oracle.js";
import { relayTo } from "./support/relay.js";

const oracle = sharedOracle();

test("new items are kept in order, for each user and namespace", async () => {
  const { client, user } = connect(oracle);
  assert.deepEqual(await client.filter(user, ["b", "a", "b"]), ["b", "a"]);
  assert.deepEqual(await client.filter(user, new Set(["a", "c", " a"])), ["c", " a"]);
  assert.deepEqual(await client.filter(user, ["a"], { namespace: "other" }), ["a"]);
  assert.deepEqual(await client.filter(`${user}2`, ["a"]), ["a"]);
  assert.deepEqual(await client.filter(user, []), []);
});

test("items are named by a text or by a digest", async () => {
  const { client, user } = connect(oracle);
  const rows = [
    { body: "a", md5: "A".repeat(32) },
    { body: "a", md5: "a".repeat(32) },
  ];
  assert.deepEqual(await client.filter(user, rows, { text: (row) => row.body }), [rows[0]]);
  assert.deepEqual(await client.filter(user, rows, { hash: (row) => row.md5 }), [rows[0]]);
  await assert.rejects(client.filter(user, rows, { hash: () => "" }), /hash of item 0 must be/);
  await assert.rejects(client.filter(user, rows), /item 0 must be a string, not object/);
  await assert.rejects(client.filter(undefined, ["a"]), /user must be a string, not undefined/);
});

test("items with an empty text are never duplicates of each other", async () => {
  const { client, user, warnings } = connect(oracle);
  assert.deepEqual(await client.filter(user, ["", ""]), ["", ""]);
  assert.deepEqual(await client.filter(user, [""]), [""]);
  assert.deepEqual(warnings, ["dedup-oracle: empty text, keeping 2 items unchecked"]);
});

test("users who differ only in a lone surrogate do not suppress each other", async () => {
  const { client, warnings } = connect(oracle);
  assert.deepEqual(await client.filter("ann\ud83d", ["a"]), ["a"]);
  assert.deepEqual(await client.filter("ann\ud83e", ["a"]), ["a"]);
  assert.match(warnings[0], /user has a lone surrogate/);
  assert.deepEqual(await client.filter("ann😀", ["a"], { strict: true }), ["a"]);
});

test("an item that another writer holds is kept", async () => {
  const { client, user } = connect(oracle);
  await client.checkAndReserve({ user, texts: ["a"], leaseMs: 600_000 });
  assert.deepEqual(await client.filter(user, ["a"]), ["a"]);
});

test("a lost reply is retried under the same id, so the items stay new", async (t) => {
  const relay = await relayTo(t, oracle);
  relay.fault = () => relay.calls.length === 1 && "lose reply";
  const { client, user } = connect(relay, { strict: true });
  assert.deepEqual(await client.filter(user, ["a"]), ["a"]);
  assert.deepEqual(relay.calls, ["CheckAndReserve", "CheckAndReserve", "Commit"]);
});

test("a strict call whose replies are all lost frees what it held", async (t) => {
  const relay = await relayTo(t, oracle);
  relay.fault = (name) => name === "CheckAndReserve" && "lose reply";
  const { client, user, verdicts } = connect(relay, { strict: true });
  await assert.rejects(client.filter(user, ["a"]), { code: "UNAVAILABLE" });
  assert.deepEqual(await verdicts("a"), ["new"]);
});

test("a split call that fails halfway loses nothing", async (t) => {
  const { client, user } = connect(await oracleFor(t, "--max-entries-per-user", "10000"));
  const texts = numbered(10_001);
  await assert.rejects(client.filter(user, texts, { strict: true }), {
    reason: "USER_ENTRY_LIMIT",
  });
  assert.deepEqual(await client.filter(user, [...texts, "text 10000"]), texts);
  assert.equal(client.failOpenCount, 1);
});

for (const mode of ["shadow", "off"]) {
  test(`${mode} mode drops nothing`, async (t) => {
    const { client, user, warnings } = connect(await oracleFor(t, "--mode", mode));
    for (let turn = 0; turn < 2; turn++) {
      assert.deepEqual(await client.filter(user, ["a", "a"]), ["a", "a"]);
      const written = [];
      await client.guard(user, ["b", "b"], (batch) => written.push(...batch));
      assert.deepEqual(written, ["b", "b"]);
    }
    assert.deepEqual(warnings, []);
  });
}
