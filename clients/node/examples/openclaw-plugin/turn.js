import { userWords } from "./prompt.js";

/**
 * @typedef {{ role: string, content?: string | object[], timestamp?: number }} Message
 * @typedef {{ runId?: string, sessionId?: string, sessionKey?: string }} Context
 */

/** The rule of OpenClaw's `isIncognitoSessionKey`. No hook has a flag for it. */
const INCOGNITO = /^agent:[^:]+:(?:dashboard|subagent|internal-session-effects):incognito-[^:]+$/i;

/**
 * @param {Context} [context]
 * @returns {boolean}
 */
export function isIncognito({ sessionKey = "" } = {}) {
  return INCOGNITO.test(sessionKey.trim());
}

/**
 * What to store of the run that has ended, and a key that only its replays share.
 * @param {{ messages?: Message[], runId?: string, durationMs?: number }} event
 * @param {Context} [context]
 * @returns {{ key: string, messages: { role: string, content: string }[] }}
 */
export function turnOf({ messages: all = [], runId, durationMs }, context = {}) {
  const start = startOfRun(all, durationMs);
  if (start < 0) return { key: "", messages: [] };
  const messages = spoken(all.slice(start));
  const { sessionKey, sessionId } = context;

  // A retry keeps the run's id, but gives the user's message a new time. Where a caller names no
  // run, OpenClaw puts the session's id in its place, and that names no turn.
  const run = [runId, context.runId].find((id) => id && id !== sessionId);
  const id = run ?? all[start].timestamp ?? crypto.randomUUID();
  // A caller can use a run id twice, and a retry can bring a new answer. The place and the words
  // keep those apart; they never make two turns one.
  const place = all.slice(0, start).filter(isAnswer).length;
  return { key: JSON.stringify([sessionKey, sessionId, id, place, messages]), messages };
}

/** A message sent while the agent works joins its run, so the last one may not be the first. */
function startOfRun(messages, durationMs) {
  const first = messages.findIndex(({ timestamp }) => timestamp > Date.now() - durationMs);
  return messages.findLastIndex(({ role }, at) => role === "user" && (first < 0 || at <= first));
}

function spoken(messages) {
  return messages
    .filter(({ role }) => role === "user" || role === "assistant")
    .map(({ role, content }) => {
      const text = textOf(content);
      return { role, content: role === "user" ? userWords(text) : text };
    })
    .filter(({ content }) => content !== "");
}

function isAnswer({ role, content }) {
  return role === "assistant" && textOf(content) !== "";
}

function textOf(content) {
  if (typeof content === "string") return content;
  return (content ?? []).flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}
