import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { NotWritten } from "dedup-oracle";
import { connect, mustNotRun, numbered, oracleFor, sharedOracle } from "./support/oracle.js";

const oracle = sharedOracle();

test("concurrent repeats wait for the first result", async () => {
  const { client, user } = connect(oracle);
  let runCount = 0;
  const charge = () => sleep(50, `charge ${++runCount}`);
  const calls = numbered(8).map(() => client.idempotent(user, "key", "payload", charge));
  assert.deepEqual(await Promise.all(calls), Array(8).fill("charge 1"));
  const changed = client.idempotent(user, "key", "another", mustNotRun);
  await assert.rejects(changed, { reason: "PAYLOAD_MISMATCH" });
});

test("keys are apart from texts, and from another namespace's keys", async () => {
  const { client, user } = connect(oracle);
  await client.filter(user, ["key"]);
  assert.equal(await client.idempotent(user, "key", "", () => "first"), "first");
  const mail = connect(oracle, { namespace: "mail" }).client;
  assert.equal(await mail.idempotent(user, "key", "", () => "second"), "second");
  const namespace = "mail/idempotent";
  assert.equal(await client.idempotent(user, "key", "", mustNotRun, { namespace }), "second");
});

test("a sure failure frees the key, and an unsure one holds it", async () => {
  const { client, user } = connect(oracle);
  const call = (fn) => client.idempotent(user, "key", "", fn, { waitMs: 0, leaseMs: 600_000 });
  await assert.rejects(
    call(() => Promise.reject(new NotWritten("declined"))),
    /declined/,
  );
  await assert.rejects(
    call(() => Promise.reject(new Error("timeout"))),
    /timeout/,
  );
  await assert.rejects(call(mustNotRun), { reason: "STILL_PENDING" });
});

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

test("it is strict by default, but a failed commit does not hide the result", async (t) => {
  const doomed = await oracleFor(t);
  const { client, user } = connect(doomed);
  assert.equal(
    await client.idempotent(user, "a", "", () => doomed.stop().then(() => "ran")),
    "ran",
  );
  await assert.rejects(client.idempotent(user, "b", "", mustNotRun), { code: "UNAVAILABLE" });
  assert.equal(await client.idempotent(user, "b", "", () => "ran", { strict: false }), "ran");
});
