import assert from "node:assert/strict";
import { resolve } from "node:path";
import { test } from "node:test";
import { memoryStore } from "../../clients/node/test/support/memory-store.js";
import { connect, oracleFor, PATIENT_MS, until } from "../../clients/node/test/support/oracle.js";
import { startGateway } from "./gateway.js";
import { startModel } from "./model.js";

const OPEN = '<relevant-memories query-specific="true">';
const CLOSE = "</relevant-memories>";
const PATIENCE_MS = 5_000;

const row = (question) => [
  { role: "user", content: question },
  { role: "assistant", content: "Done." },
];

test("the example plugin in OpenClaw", async (t) => {
  const [oracle, store, model] = await Promise.all([oracleFor(t), memoryStore(t), startModel()]);
  const { client, user } = connect(oracle, { namespace: "openclaw-turns" });
  const gateway = await startGateway(model.url, {
    allow: ["deduped-memory", "replayer"],
    load: { paths: [resolve("examples/openclaw-plugin"), resolve("tests/openclaw/replayer")] },
    slots: { memory: "deduped-memory" },
    entries: {
      "deduped-memory": {
        enabled: true,
        hooks: { allowConversationAccess: true, timeouts: { agent_end: PATIENCE_MS } },
        config: {
          storeUrl: store.url,
          userId: user,
          oracle: oracle.address,
          oracleTimeoutMs: PATIENT_MS,
        },
      },
      replayer: { enabled: true, hooks: { allowConversationAccess: true } },
    },
  });
  t.after(() => gateway.stop());

  const rows = () => [...store.rows.values()];
  const captures = () => store.paths().filter((path) => path !== "/search");
  const replay = (sessionKey, prompt) => gateway.post("/replay", { sessionKey, prompt });
  // OpenClaw answers a turn without waiting for its capture.
  const captured = (count) => until(() => captures().length >= count && store.rows.size > 0);

  /** Runs a case in a new session, with an empty store. */
  const scenario = (name, run) =>
    t.test(name, async (t) => {
      Object.assign(store, { rows: new Map(), hits: [], calls: [] });
      Object.assign(model, { requests: [], reply: () => "Done." });
      gateway.log = "";
      try {
        await run(`agent:main:${crypto.randomUUID()}`);
      } catch (error) {
        t.diagnostic(gateway.log);
        throw error;
      }
    });

  await scenario('two real turns of "yes" and "Done." are two rows', async (session) => {
    assert.equal(await gateway.say(session, "yes"), "Done.");
    await gateway.say(session, "yes");
    await until(() => store.rows.size === 2);
    assert.deepEqual(rows(), [row("yes"), row("yes")]);
  });

  await scenario(
    "three equal hits reach the model as one bullet, which is not stored",
    async (session) => {
      store.hits = ["Prefers tea.", " Prefers tea.", "Prefers tea.\n"];
      await gateway.say(session, "What do I drink?");
      const prompt = JSON.stringify(model.requests[0].messages);
      const expected = `${OPEN}\n- Prefers tea.\n${CLOSE}\n\nWhat do I drink?`;
      assert.ok(prompt.includes(JSON.stringify(expected).slice(1, -1)), prompt.slice(-1_000));
      await until(() => gateway.log.includes("injecting 1/3 query-specific memories (deduped)"));
      await captured(1);
      assert.deepEqual(rows(), [row("What do I drink?")]);
    },
  );

  await scenario(
    "a write that outlasts OpenClaw's patience, and its replay, are one row",
    async (session) => {
      const resume = store.pause();
      try {
        await gateway.say(session, "I prefer tea.");
        await until(() => /agent_end.*timed out/.test(gateway.log));
        // OpenClaw gives up on the replay too, while that waits for the first write.
        await replay(session, "I prefer tea.");
        assert.deepEqual(captures(), ["/add"]);
      } finally {
        resume();
      }
      await captured(2);
      // The replay was given a receipt, which a lease that ran out would not have left.
      assert.deepEqual(captures(), ["/add", "/has"]);
      assert.deepEqual(rows(), [row("I prefer tea.")]);
    },
  );

  await scenario("OpenClaw's own retry of an unanswered turn is one row", async (session) => {
    model.reply = () => "";
    // OpenClaw reports such a turn as failed, but tells the hook twice that it succeeded.
    await gateway.say(session, "I have a cat.").catch(() => {});
    assert.ok(model.requests.length > 1);
    await captured(model.requests.length);
    assert.deepEqual(rows(), [[{ role: "user", content: "I have a cat." }]]);
  });

  await scenario(
    "replays with another block, envelope or time prefix are one row",
    async (session) => {
      const words = "I live in Oslo.";
      await gateway.say(session, words);
      await captured(1);
      await replay(session, `${OPEN}\n- Has a cat.\n${CLOSE}\n\n${words}`);
      await replay(session, `[Sat 2026-12-26 10:31 UTC] ${words}\n\n${OPEN}\n- Tea.\n${CLOSE}`);
      await replay(session, `Sender: ⟦openclaw:ctx⟧\n\`\`\`json\n{"id": "7"}\n\`\`\`\n\n${words}`);
      await captured(4);
      assert.deepEqual(captures(), ["/add", "/has", "/has", "/has"]);
      assert.deepEqual(rows(), [row(words)]);
    },
  );

  await scenario("9, then 10, then 9 leaves 9 the newest", async (session) => {
    const facts = ["Standup is at 9.", "Standup is at 10.", "Standup is at 9."];
    for (const [index, fact] of facts.entries()) {
      await gateway.say(session, fact);
      await until(() => store.rows.size > index);
    }
    assert.deepEqual(rows(), facts.map(row));
  });

  await scenario(
    "a message that joins a run does not hide the one that began it",
    async (sessionKey) => {
      const send = (message) =>
        gateway.call("chat.send", {
          sessionKey,
          message,
          queueMode: "steer",
          idempotencyKey: crypto.randomUUID(),
        });
      const answer = Promise.withResolvers();
      model.reply = () => answer.promise;
      try {
        await send("I drink tea.");
        await until(() => model.requests.length === 1);
        await send("With milk.");
      } finally {
        answer.resolve("Done.");
      }
      await until(() => JSON.stringify(rows()).includes("With milk."));
      assert.deepEqual(rows().flat(), [...row("I drink tea."), ...row("With milk.")]);
    },
  );

  await scenario("an incognito turn reaches neither the store nor the oracle", async (session) => {
    const { key } = await gateway.call("sessions.create", { incognito: true });
    const before = await client.getStats({ user });
    assert.equal(await gateway.say(key, "A secret."), "Done.");
    await replay(key, "A secret.");
    assert.deepEqual(store.calls, []);
    assert.equal((await client.getStats({ user })).entryCount, before.entryCount);
    await gateway.say(session, "No secret.");
    await captured(1);
    assert.deepEqual(rows(), [row("No secret.")]);
  });

  await scenario("a turn is stored while the oracle is down", async (session) => {
    await oracle.stop();
    await gateway.say(session, "I own a bike.");
    await captured(1);
    assert.deepEqual(rows(), [row("I own a bike.")]);
    await until(() => gateway.log.includes("failing open"));
  });
});
