import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, sharedOracle } from "./support/oracle.js";

const oracle = sharedOracle();

test("items are named by a text or by a digest", async () => {
  const { client, user } = connect(oracle);
  const rows = [
    { body: "a", md5: "A".repeat(32) },
    { body: "a", md5: "a".repeat(32) },
  ];
  assert.deepEqual(await client.filter(user, new Set(rows), { text: (row) => row.body }), [
    rows[0],
  ]);
  assert.deepEqual(await client.filter(user, rows, { hash: (row) => row.md5 }), [rows[0]]);
  await assert.rejects(client.filter(user, rows, { hash: () => "" }), /hash of item 0 must be/);
  await assert.rejects(client.filter(user, rows), /item 0 must be a string, not object/);
  await assert.rejects(client.filter(undefined, ["a"]), /user must be a string, not undefined/);
});

test("users who differ only in a lone surrogate do not suppress each other", async () => {
  const { client, warnings } = connect(oracle);
  assert.deepEqual(await client.filter("ann\ud83d", ["a"]), ["a"]);
  assert.deepEqual(await client.filter("ann\ud83e", ["a"]), ["a"]);
  assert.match(warnings[0], /user has a lone surrogate/);
  assert.deepEqual(await client.filter("ann😀", ["a"], { strict: true }), ["a"]);
});
