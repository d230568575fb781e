import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, mustNotRun, sharedOracle } from "./support/oracle.js";

const oracle = sharedOracle();

test("a result that is no string is an error, and fn still runs only once", async () => {
  const { client, user } = connect(oracle);
  await assert.rejects(
    client.idempotent(user, "key", "", () => ({})),
    /result of fn must be a string/,
  );
  await assert.rejects(client.idempotent(user, "key", "", mustNotRun), {
    reason: "UNKNOWN_RECEIPT",
    message: /returned no string/,
  });
  await assert.rejects(client.idempotent(user, "", "", mustNotRun), /key is empty/);
  await assert.rejects(client.idempotent(user, "key", {}, mustNotRun), /payload must be/);
});
