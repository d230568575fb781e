import assert from "node:assert/strict";
import { test } from "node:test";
import {
  connect,
  manualClock,
  mustNotRun,
  oracleFor,
  receipts,
  sharedOracle,
  until,
} from "./support/oracle.js";
import { relayTo } from "./support/relay.js";

const oracle = sharedOracle();
const leaseMs = 600_000;

/** A client behind a relay, whose renewal timer fires only on `renew()`. */
async function withManualRenewal(t) {
  const relay = await relayTo(t, oracle);
  t.mock.timers.enable({ apis: ["setInterval"] });
  return { ...connect(relay), relay, renew: () => t.mock.timers.tick(leaseMs / 3) };
}

test("the lease is renewed while the write runs, and not after", async (t) => {
  const { client, user, relay, renew, verdicts } = await withManualRenewal(t);
  const write = async () => {
    renew();
    await until(() => relay.count("Renew") === 1);
    throw new Error("timeout");
  };
  await assert.rejects(client.guard(user, ["a"], write, { leaseMs }), /timeout/);
  renew();
  assert.deepEqual(await verdicts("a"), ["pending"]);
  assert.deepEqual(relay.calls, ["CheckAndReserve", "Renew", "Check"]);
});

test("a renewal does not take back a released item", async (t) => {
  const { client, user, relay, renew, verdicts } = await withManualRenewal(t);
  const write = async (batch) => {
    renew();
    await until(() => relay.count("Renew") === 1);
    batch.release(0);
  };
  await client.guard(user, ["a"], write, { leaseMs });
  assert.deepEqual(await verdicts("a"), ["new"]);
});

test("a commit that fails during the write is tried again", async (t) => {
  const { client, user, relay } = await withManualRenewal(t);
  relay.fault = (name) => name === "Commit" && relay.count("Commit") <= 3 && "refuse";
  const write = async (batch) => {
    batch.commit(0, "row 1");
    await until(() => relay.count("Commit") === 3);
  };
  await client.guard(user, ["a", "b"], write, { leaseMs });
  assert.deepEqual(receipts(await client.guard(user, ["a", "b"], mustNotRun)), ["row 1", ""]);
  assert.equal(client.failOpenCount, 0);
});

test("a write that blocks the event loop past its lease is reported", async () => {
  const { client, user, warnings } = connect(oracle);
  const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  await client.guard(user, ["a"], block, { leaseMs: 50 });
  assert.match(warnings[0], /lease lost, it ran out on 1 items/);
});

test("a strict filter reports unrecorded items only if its lease ran out", async (t) => {
  // In off mode every commit finds its items absent, as it does after a lease has run out.
  const { client, user, warnings } = connect(await oracleFor(t, "--mode", "off"), { strict: true });
  const clock = manualClock(t);
  assert.deepEqual(await client.filter(user, ["a"]), ["a"]);
  assert.deepEqual(warnings, []);
  const starved = client.filter(user, ["a", "b"]);
  clock.advance(leaseMs);
  assert.deepEqual(await starved, ["a", "b"]);
  assert.match(warnings[0], /lease lost, it ran out on 2 items/);
});
