// Runs a turn's `agent_end` hooks again, through OpenClaw's own runner, as an agent harness can.

import { json } from "node:stream/consumers";
import { awaitAgentHarnessAgentEndHook } from "openclaw/plugin-sdk/agent-harness-runtime";

// OpenClaw loads a plugin more than once, and the hook and the route may be in different copies.
const lastTurns = (globalThis[Symbol.for("replayer.lastTurns")] ??= new Map());

export default {
  id: "replayer",

  register(api) {
    api.on("agent_end", (event, ctx) => void lastTurns.set(ctx.sessionKey, { event, ctx }));
    api.registerHttpRoute({
      path: "/replay",
      auth: "gateway",
      async handler(request, response) {
        const { sessionKey, prompt } = await json(request);
        const { event, ctx } = lastTurns.get(sessionKey);
        const at = event.messages.findLastIndex(({ role }) => role === "user");
        // The form in which OpenClaw's runner for command-line models passes a prompt.
        const message = { role: "user", content: prompt, timestamp: Date.now() };
        const messages = event.messages.with(at, message);
        await awaitAgentHarnessAgentEndHook({ event: { ...event, messages }, ctx });
        response.end("{}");
        return true;
      },
    });
  },
};
