import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  connect,
  manualClock,
  mustNotRun,
  oracleFor,
  sharedOracle,
  statuses,
  until,
} from "./support/oracle.js";
import { runModule } from "./support/programs.js";
import { hangingOracle, listen, relayTo, unacceptingOracle } from "./support/relay.js";

const oracle = sharedOracle();

async function stoppedOracle(t) {
  const stopped = await oracleFor(t);
  await stopped.stop();
  return stopped;
}

const outages = [
  ["is stopped", stoppedOracle, {}, /UNAVAILABLE: cannot reach .*ECONNREFUSED/],
  ["never answers", hangingOracle, { timeoutMs: 50 }, /DEADLINE_EXCEEDED: .* did not answer/],
  ["is a web server", (t) => listen(t, createServer()), {}, /UNAVAILABLE: cannot reach/],
];
for (const [name, start, options, cause] of outages) {
  test(`every write goes through if the oracle ${name}`, async (t) => {
    const { client, user, warnings } = connect(await start(t), options);
    await assert.rejects(client.guard(user, ["a", "b"], mustNotRun, { strict: true }), cause);
    warnings.length = 0;
    for (let turn = 0; turn < 3; turn++) {
      assert.deepEqual(await client.filter(user, ["a", "b", "a"]), ["a", "b"]);
      const outcomes = await client.guard(user, ["a", "b", "a"], (batch) => {
        assert.deepEqual(batch, ["a", "b"]);
      });
      assert.deepEqual(statuses(outcomes), ["written", "written", "repeated"]);
    }
    assert.equal(client.failOpenCount, 6);
    assert.match(warnings[0], /^dedup-oracle: failing open, /);
    assert.match(warnings[0], cause);
  });
}

test("the breaker opens after three failures, probes every 5 s, and closes", async (t) => {
  const relay = await relayTo(t, oracle);
  const clock = manualClock(t);
  const { client, user } = connect(relay);
  const attemptsOfCalls = async (count) => {
    relay.calls.length = 0;
    await Promise.all(Array.from({ length: count }, () => client.filter(user, ["a"])));
    return relay.calls.length;
  };
  relay.fault = () => "refuse";
  for (let call = 0; call < 3; call++) assert.equal(await attemptsOfCalls(1), 3);
  clock.advance(4_990);
  assert.equal(await attemptsOfCalls(10), 0);
  await assert.rejects(client.check({ user, texts: ["a"] }), { reason: "CIRCUIT_OPEN" });
  clock.advance(20);
  assert.equal(await attemptsOfCalls(10), 3);

  relay.fault = () => undefined;
  const release = { user, texts: ["a"], reservationId: "id" };
  assert.deepEqual(await client.release(release), { released: [false] });
  assert.equal(await attemptsOfCalls(1), 1);
  assert.equal(await attemptsOfCalls(10), 1);
});

test("the log gets one line in 10 s, and no text", async (t) => {
  const stopped = await stoppedOracle(t);
  const clock = manualClock(t);
  const { client, user, warnings } = connect(stopped);
  for (let call = 0; call < 20; call++) await client.filter(user, ["secret"]);
  assert.equal(warnings.length, 1);
  clock.advance(10_010);
  await client.filter(user, ["secret"]);
  assert.match(warnings[1], /\(19 more held back since the last line\)$/);
  assert.doesNotMatch(warnings.join(), /secret/);
});

test("a logger that throws costs no write", async (t) => {
  const { client, user } = connect(await stoppedOracle(t), { logger: { warn: mustNotRun } });
  assert.deepEqual(await client.filter(user, ["a"]), ["a"]);
});

test("a connection that missed a deadline is not used again", async (t) => {
  const hanging = await hangingOracle(t);
  const { client, user } = connect(hanging, { timeoutMs: 50 });
  await client.filter(user, ["a"]);
  await client.filter(user, ["a"]);
  await until(() => hanging.sockets.length === 2);
});

test("a client reconnects after the server closes its connection", async (t) => {
  const { client, user } = connect(await oracleFor(t, "--max-connection-age", "1s"), {
    strict: true,
  });
  for (const end = Date.now() + 1_500; Date.now() < end; await sleep(20)) {
    const text = crypto.randomUUID();
    assert.deepEqual(await client.filter(user, [text]), [text]);
  }
});

const exits = [
  ["answers", () => oracle, "", 60_000, 0],
  ["is stopped", stoppedOracle, "", 60_000, 2],
  ["never answers", hangingOracle, "", 100, 2],
  ["never accepts", unacceptingOracle, "", 100, 2],
  ["never finishes the TLS handshake", hangingOracle, "https://", 100, 2],
];
for (const [name, start, scheme, timeoutMs, failOpenCount] of exits) {
  test(`a process that never closes its client exits if the oracle ${name}`, async (t) => {
    const source = `
      import { Client } from "dedup-oracle";
      const client = new Client({ timeoutMs: ${timeoutMs} });
      await client.filter("exits", ["a"]);
      await client.guard("exits", ["b"], () => {});
      const stream = client.checkAndReserveStream([{ user: "exits", texts: ["c"] }]);
      await stream.next().catch(() => {});
      console.log(String(client.failOpenCount));`;
    const { address } = await start(t);
    const { stdout } = await runModule(source, { DEDUP_ORACLE_SERVER: scheme + address });
    assert.equal(stdout, `${failOpenCount}\n`);
  });
}
