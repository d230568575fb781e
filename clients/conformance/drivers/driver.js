// The Node client's driver. ../README.md describes the protocol.

import { createInterface } from "node:readline";
import { Client, DedupError, NotWritten } from "dedup-oracle";

const clients = new Map();
const controllers = new Map();
const questions = new Map();
let questionCount = 0;

class CallbackError extends Error {}

const print = (message) => console.log(JSON.stringify(message));
const inMs = (seconds) => (seconds === undefined ? undefined : seconds * 1000);

function ask({ id }, callback, details) {
  const question = questionCount++;
  print({ id, question, callback, ...details });
  return new Promise((resolve) => questions.set(question, resolve));
}

function ending({ end, value }, name = "WRITE_FAILED") {
  if (end === "not_written") throw new NotWritten("private words");
  if (end === "fail") throw new CallbackError("private words", { cause: name });
  return value;
}

/** What options and requests have in common. */
const settings = (call) => ({
  namespace: call.namespace,
  strict: call.strict,
  windowMs: inMs(call.window),
  leaseMs: inMs(call.lease),
  waitMs: inMs(call.wait),
});

const request = (call) => ({
  ...settings(call),
  user: call.user,
  texts: call.texts,
  hashes: call.hashes,
  reservationId: call.reservation,
  includeOriginals: call.originals,
});

function judged({ verdicts, originals }) {
  const receipts = verdicts.map(() => null);
  for (const { index, receipt } of originals) receipts[index] = receipt;
  return { gives: verdicts, receipts };
}

async function write(call, batch) {
  let answer = await ask(call, "write", { texts: batch, places: batch.places });
  for (; ; answer = await ask(call, "more")) {
    for (const [index, receipt] of answer.settle ?? []) {
      if (receipt === null) batch.release(index);
      else batch.commit(index, receipt);
    }
    if (answer.end !== "more") return ending(answer);
  }
}

async function guard(client, call, signal) {
  const exists = async (text, receipt) =>
    ending(await ask(call, "exists", { text, receipt }), "EXISTS_FAILED");
  const options = { ...settings(call), signal, exists: call.exists ? exists : undefined };
  const outcomes = await client.guard(call.user, call.texts, (all) => write(call, all), options);
  return {
    gives: outcomes.map(({ status }) => status),
    receipts: outcomes.map(({ receipt }) => receipt),
  };
}

async function stream(client, call) {
  const gives = [];
  for await (const { response, error } of client.checkAndReserveStream(
    call.requests.map(request),
  )) {
    if (gives.push(error?.reason ?? response.verdicts) < call.read) continue;
    await ask(call, "leave");
    break;
  }
  return { gives };
}

async function make(client, call, signal) {
  const { user, receipts } = call;
  switch (call.call) {
    case "connect": {
      const options = { token: call.token, timeoutMs: inMs(call.timeout) };
      const logger = { warn: (line) => console.log(line) };
      clients.set(call.client, new Client(call.address, { ...settings(call), ...options, logger }));
      client?.close();
      return {};
    }
    case "filter":
      return { gives: await client.filter(user, call.texts, settings(call)) };
    case "guard":
      return guard(client, call, signal);
    case "idempotent": {
      const run = async () => ending(await ask(call, "run"));
      return { gives: await client.idempotent(user, call.key, call.payload, run, settings(call)) };
    }
    case "stream":
      return stream(client, call);
    case "reserve":
      return judged(await client.checkAndReserve(request(call)));
    case "check":
      return judged(await client.check(request(call)));
    case "commit":
      return { gives: (await client.commit({ ...request(call), receipts })).outcomes };
    case "release":
      return { gives: (await client.release(request(call))).released };
    case "renew":
      return { gives: (await client.renew(request(call))).renewed };
    case "forget":
      return { gives: (await client.forget({ ...request(call), ifReceipts: receipts })).forgotten };
    case "import": {
      const records = call.hashes.map((hash) => ({ hash, recordTime: new Date() }));
      return { gives: (await client.importRecords({ user, records })).importedCount };
    }
  }
}

function describe(error) {
  if (error instanceof DedupError) return `${error.code} ${error.reason} ${error.message}`;
  if (error instanceof CallbackError) return error.cause;
  if (error instanceof NotWritten) return "WRITE_FAILED";
  if (error instanceof TypeError || error instanceof RangeError) return `INVALID_ARGUMENT ${error}`;
  return error.name === "AbortError" ? "CANCELLED" : error.stack;
}

async function start(call) {
  const [client, controller] = [clients.get(call.client), new AbortController()];
  controllers.set(call.id, controller);
  const report = await make(client, call, controller.signal).catch((error) => ({
    error: describe(error),
  }));
  controllers.delete(call.id);
  print({ id: call.id, ...report, failed_open: client?.failOpenCount });
}

print({ features: ["cancel_guard", "untyped_results"] });
for await (const line of createInterface(process.stdin)) {
  for (const input of JSON.parse(line)) {
    if ("answer" in input) {
      questions.get(input.answer)(input);
      questions.delete(input.answer);
    } else if ("cancel" in input) controllers.get(input.cancel)?.abort();
    else start(input);
  }
}
