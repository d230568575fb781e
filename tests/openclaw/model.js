import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** Stands in for an OpenAI-compatible model. It streams `reply()`, and keeps what it was sent. */
export async function startModel() {
  const model = { requests: [], reply: () => "Done." };
  const server = createServer(async (request, response) => {
    model.requests.push(await json(request));
    const choices = [
      { index: 0, delta: { role: "assistant", content: await model.reply() } },
      { index: 0, delta: {}, finish_reason: "stop" },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const choice of choices) {
      const chunk = { id: "reply", object: "chat.completion.chunk", choices: [choice] };
      response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    }
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}/v1` });
}
