import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const START_MS = 600_000;
const START_ATTEMPTS = 3;

/** Runs real OpenClaw, headless, in a new home folder. `plugins` is that part of its config. */
export async function startGateway(modelUrl, plugins) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await launch(modelUrl, plugins);
    } catch (error) {
      // On a busy machine, OpenClaw can miss a 5 s deadline of its own, or lose its port.
      const mayPass = /heartbeat did not become ready|EADDRINUSE/.test(error.message);
      if (!mayPass || attempt === START_ATTEMPTS) throw error;
    }
  }
}

async function launch(modelUrl, plugins) {
  const [port, token] = [await freePort(), crypto.randomUUID()];
  const home = mkdtempSync(join(tmpdir(), "openclaw-"));
  mkdirSync(join(home, ".openclaw"));
  const config = configOf({ home, port, token, modelUrl, plugins });
  writeFileSync(join(home, ".openclaw", "openclaw.json"), JSON.stringify(config));
  const options = {
    cwd: home,
    // Nothing else is passed on, so that OpenClaw finds no account of the person who runs this.
    env: {
      PATH: process.env.PATH,
      HOME: home,
      TMPDIR: home,
      NO_COLOR: "1",
      DO_NOT_TRACK: "1",
      OPENCLAW_OFFLINE: "1",
      OPENCLAW_NO_AUTO_UPDATE: "1",
      OPENCLAW_DISABLE_BONJOUR: "1",
      OPENCLAW_NO_RESPAWN: "1",
      OPENCLAW_SKIP_CHANNELS: "1",
      OPENCLAW_SKIP_CRON: "1",
    },
  };
  const child = spawn("openclaw", ["gateway", "run"], options);
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const exited = once(child, "exit").then(() => process.off("exit", kill));

  const gateway = {
    log: "",

    async post(path, body, headers = {}) {
      const response = await fetch(`http://127.0.0.1:${port}${path}`, {
        method: "POST",
        headers: {
          authorization: `Bearer ${token}`,
          "content-type": "application/json",
          ...headers,
        },
        body: JSON.stringify(body),
      });
      if (!response.ok) throw new Error(`${path} failed: ${await response.text()}`);
      return response.json();
    },

    /** One turn of a session. Returns the reply. */
    async say(sessionKey, content) {
      const body = { model: "openclaw", messages: [{ role: "user", content }] };
      const headers = { "x-openclaw-session-key": sessionKey };
      const { choices } = await gateway.post("/v1/chat/completions", body, headers);
      return choices[0].message.content;
    },

    /** Calls a method of the gateway, as its web interface does. */
    async call(method, params) {
      const flags = ["--params", JSON.stringify(params), "--json", "--timeout", `${START_MS}`];
      const command = ["gateway", "call", method, ...flags];
      return JSON.parse((await promisify(execFile)("openclaw", command, options)).stdout);
    },

    async stop() {
      kill();
      await exited;
      rmSync(home, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => (gateway.log += text));
  }

  const deadline = Date.now() + START_MS;
  while (!/\[gateway\] ready/.test(gateway.log)) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      await gateway.stop();
      throw new Error(`OpenClaw did not start:\n${gateway.log}`);
    }
    await sleep(100);
  }
  return gateway;
}

function configOf({ home, port, token, modelUrl, plugins }) {
  const provider = {
    baseUrl: modelUrl,
    apiKey: "unused",
    api: "openai-completions",
    models: [{ id: "model", name: "model", contextWindow: 200_000, maxTokens: 1_000 }],
  };
  return {
    models: { mode: "replace", catalogRefresh: { enabled: false }, providers: { local: provider } },
    agents: {
      defaults: {
        model: { primary: "local/model" },
        skipBootstrap: true,
        heartbeat: { every: "0m" },
      },
    },
    gateway: {
      mode: "local",
      bind: "loopback",
      port,
      auth: { mode: "token", token },
      controlUi: { enabled: false },
      http: { endpoints: { chatCompletions: { enabled: true } } },
    },
    logging: { file: join(home, "openclaw.log") },
    update: { checkOnStart: false },
    telemetry: { enabled: false },
    plugins,
  };
}

/** OpenClaw does not take port 0. */
async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
