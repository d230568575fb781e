// Items a second through the Node client's `filter` and `guard`, against ioredis's `SET NX EX`.
// Run it from a folder that has both packages, against servers that are already running.

import { randomUUID } from "node:crypto";
import { parseArgs } from "node:util";
import { Client } from "dedup-oracle";
import { Redis } from "ioredis";

const USAGE = "node node_client.js ORACLE_ADDRESS VALKEY_ADDRESS [--seconds S] [--rounds N]";
const CASES = [
  { name: "One caller, 1 item", callerCount: 1, itemCount: 1 },
  { name: "64 callers, 1 item", callerCount: 64, itemCount: 1 },
  { name: "One caller, 16 items", callerCount: 1, itemCount: 16 },
];
/** Short, so that a change in the machine's speed meets every side alike. */
const TURN_MS = 50;
/** Every fourth item repeats the one before it in its caller's sequence. */
const REPEAT_EVERY = 4;
const WINDOW_SECONDS = 3_600;
/** A busy machine should make a run slow, and not make it fail open. */
const TIMEOUT_MS = 30_000;

/** @typedef {(user: string, texts: string[]) => Promise<number>} Keep Counts the items kept. */

/** One way to deduplicate, with its callers' places in their sequences of texts. */
class Side {
  /**
   * @param {string} name
   * @param {Keep} keep
   * @param {{ callerCount: number, itemCount: number }} load
   */
  constructor(name, keep, { callerCount, itemCount }) {
    this.name = name;
    this.keep = keep;
    this.itemCount = itemCount;
    this.callers = Array.from({ length: callerCount }, () => ({
      user: randomUUID(),
      sentCount: 0,
      keptCount: 0,
    }));
  }

  get sentCount() {
    return this.callers.reduce((sum, { sentCount }) => sum + sentCount, 0);
  }

  /** @returns {Promise<number>} the milliseconds that the turn took */
  async takeTurn() {
    const start = performance.now();
    const run = async (caller) => {
      while (performance.now() - start < TURN_MS) {
        const texts = [];
        while (texts.length < this.itemCount) texts.push(textAt(caller.sentCount++));
        caller.keptCount += await this.keep(caller.user, texts);
      }
    };
    await Promise.all(this.callers.map(run));
    return performance.now() - start;
  }

  checkKept() {
    for (const { sentCount, keptCount } of this.callers) {
      const distinctCount = sentCount - Math.floor(sentCount / REPEAT_EVERY);
      if (keptCount === distinctCount) continue;
      throw new Error(`${this.name} kept ${keptCount} items of ${distinctCount} distinct ones`);
    }
  }
}

/** @param {number} place */
function textAt(place) {
  const isRepeat = place % REPEAT_EVERY === REPEAT_EVERY - 1;
  return `The user mentioned fact number ${isRepeat ? place - 1 : place}.`;
}

/**
 * @param {Side[]} sides
 * @param {number} seconds for each side
 * @returns {Promise<number[]>} each side's items a second
 */
async function runRound(sides, seconds) {
  const tallies = sides.map((side) => ({ side, before: side.sentCount, ms: 0 }));
  for (let turn = 0; turn < (seconds * 1000) / TURN_MS; turn++) {
    for (const tally of tallies) tally.ms += await tally.side.takeTurn();
  }
  return tallies.map(({ side, before, ms }) => ((side.sentCount - before) * 1000) / ms);
}

/** @param {number[]} values */
function median(values) {
  const sorted = values.toSorted((left, right) => left - right);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * @param {string} name
 * @param {number[][]} rounds the rates of filter, guard and the peer in each
 */
function formatRow(name, rounds) {
  const ratios = (side) => rounds.map((rates) => rates[side] / rates[2]);
  const rate = (side) => Math.round(median(rounds.map((rates) => rates[side])));
  const range = [Math.min(...ratios(0)), Math.max(...ratios(0))].map((end) => end.toFixed(2));
  const cells = [
    "Node",
    name,
    `**${median(ratios(0)).toFixed(2)}×** (${range.join("–")})`,
    `${median(ratios(1)).toFixed(2)}×`,
    [0, 1, 2].map((side) => rate(side).toLocaleString("en-US")).join(" / "),
  ];
  return `| ${cells.join(" | ")} |`;
}

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string", default: "1" }, rounds: { type: "string", default: "5" } },
});
const [seconds, roundCount] = [Number(values.seconds), Number(values.rounds)];
const isCount = Number.isInteger(roundCount) && roundCount > 0;
if (positionals.length !== 2 || !(seconds > 0 && seconds < Infinity) || !isCount) {
  console.error(`usage: ${USAGE}\nS is the seconds that each side runs in each of N rounds.`);
  process.exit(2);
}

const client = new Client(positionals[0], { timeoutMs: TIMEOUT_MS });
const valkey = new Redis(`redis://${positionals[1]}`, {
  enableAutoPipelining: true,
  retryStrategy: () => null,
});

/** @type {Record<string, Keep>} */
const ways = {
  filter: async (user, texts) => (await client.filter(user, texts)).length,
  async guard(user, texts) {
    let writtenCount = 0;
    await client.guard(user, texts, (batch) => (writtenCount += batch.length));
    return writtenCount;
  },
  async ioredis(user, texts) {
    const set = (text) => valkey.set(`${user}:${text}`, "1", "EX", WINDOW_SECONDS, "NX");
    if (texts.length === 1) return (await set(texts[0])) ? 1 : 0;
    return (await Promise.all(texts.map(set))).filter(Boolean).length;
  },
};

try {
  for (const load of CASES) {
    const sides = Object.entries(ways).map(([name, keep]) => new Side(name, keep, load));
    // The first round only warms the compiler up.
    await runRound(sides, seconds);
    const rounds = [];
    while (rounds.length < roundCount) rounds.push(await runRound(sides, seconds));
    if (client.failOpenCount > 0) throw new Error("the client failed open; see its warning");
    for (const side of sides) side.checkKept();
    console.log(formatRow(load.name, rounds));
    // A long run must stay within the oracle's limits.
    for (const side of sides)
      for (const { user } of side.callers) await client.forgetUser({ user });
  }
} finally {
  valkey.disconnect();
}
