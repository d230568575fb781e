const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

// Each pattern is narrow, since whatever it takes from the user's own words is lost.
const RECALL_TAGS = "relevant-memories|memories|user-summary|memory-scope|active_memory_plugin";
const DAYS = "Mon|Tue|Wed|Thu|Fri|Sat|Sun";
const CHANNELS = "WebChat|WhatsApp|Telegram|Signal|Slack|Discord|Google Chat|iMessage|Teams|Matrix";
const TIME = String.raw`\d{4}-\d\d-\d\d[ T]\d\d:\d\d`;
const TIME_PREFIX = new RegExp(
  String.raw`^\[(?:(?:${DAYS}) |(?:${CHANNELS}) [^\]\n]*)${TIME}[^\]\n]+\] *`,
);
const BLOCKS = [
  // The MemOS Cloud plugin's instructions, up to the marker with which it ends them.
  /^# Role\n\n.*\(MemOS Assistant\)[^]*?^user\u200b原\u200b始\u200bquery\u200b：\u200b{4}\n*/gm,
  new RegExp(
    String.raw`^(?:Context:\n)?<(${RECALL_TAGS})(?: [^>\n]*)?>(?:(?!<\1[ >])[^])*?</\1>$\n*`,
    "gm",
  ),
  // OpenClaw's envelopes: fenced, or ended by an empty line.
  /^.*(?:⟦openclaw:ctx⟧|\(untrusted metadata\):)\n```json\n[^]*?\n```$\n*/gm,
  /^.*⟦openclaw:ctx⟧\n(?:.+\n)*\n+/gm,
  /^<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>$[^]*?^<<<END_OPENCLAW_INTERNAL_CONTEXT>>>$\n*/gm,
  /^\[message_id: [^\]\n]+\]$\n?/gm,
];

/** One bullet a memory. No text can close the block or start a bullet of its own. */
export function memoryBlock(texts) {
  const bullets = texts.map((text) => {
    const line = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
    return `- ${line.replace(/[&<>]/g, (character) => ENTITIES[character])}\n`;
  });
  return `<relevant-memories query-specific="true">\n${bullets.join("")}</relevant-memories>`;
}

/**
 * A prompt without what OpenClaw and memory plugins put around the user's words.
 * @param {string} prompt
 * @returns {string}
 */
export function userWords(prompt) {
  let text = prompt.replace(TIME_PREFIX, "");
  for (const block of BLOCKS) text = text.replace(block, "");
  return text.trim().replace(TIME_PREFIX, "");
}
