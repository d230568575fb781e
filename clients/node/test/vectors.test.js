import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { contentHash, distinct } from "dedup-oracle";
import { connect, mustNotRun, sharedOracle } from "./support/oracle.js";

const vectors = JSON.parse(readFileSync(`${process.env.DEDUP_TEST_ROOT}/clients/vectors.json`));
const oracle = sharedOracle();
const namespace = "idempotent";

async function storedReceipt(client, user, hash) {
  const request = { user, namespace, hashes: [hash], includeOriginals: true };
  return (await client.check(request)).originals[0].receipt;
}

test("hashes", () => {
  for (const { name, text, sha1 } of vectors.hashes) assert.equal(contentHash(text), sha1, name);
  for (const { name, utf16, sha1 } of vectors.utf16_hashes) {
    assert.equal(contentHash(String.fromCharCode(...utf16)), sha1, name);
  }
});

test("white space", () => {
  const isTrimmed = (point) => distinct(["a", String.fromCodePoint(point, 97, point)]).unique === 1;
  assert.deepEqual([...Array(0x10000).keys()].filter(isTrimmed), vectors.white_space);
  assert.deepEqual(vectors.not_white_space.filter(isTrimmed), []);
  for (const { name, text, trimmed } of vectors.trims) {
    assert.equal(distinct([text, trimmed]).unique, 1, name);
  }
});

test("distinct", () => {
  for (const { name, texts, limit, indexes, unique, total } of vectors.distinct) {
    const kept = distinct(texts.keys(), {
      text: (index) => texts[index],
      limit: limit ?? undefined,
    });
    assert.deepEqual([kept, kept.unique, kept.total], [indexes, unique, total], name);
  }
});

test("distinct names a bad argument", () => {
  assert.throws(() => distinct("abc"), /items must be an array or another iterable, not string/);
  assert.throws(() => distinct(["a", {}]), /item 1 must be a string, not object/);
  assert.throws(() => distinct([{}], { text: (hit) => hit.text }), /text of item 0 .* undefined/);
  assert.throws(() => distinct(["a"], { limit: -1 }), /limit must be a whole number/);
});

test("receipts", async () => {
  for (const { name, key, key_sha1, payload, payload_hex, result, receipt } of vectors.receipts) {
    const { client, user } = connect(oracle);
    const bytes = Buffer.from(payload_hex, "hex");
    await client.idempotent(user, key, bytes, () => result);
    assert.equal(await storedReceipt(client, user, key_sha1), receipt, name);
    assert.equal(await client.idempotent(user, key, payload ?? bytes, mustNotRun), result, name);
  }
});
