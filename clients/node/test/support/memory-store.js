import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { listen } from "./relay.js";

/** The service behind the example plugin. It keeps whatever it is sent, even if the caller left. */
export async function memoryStore(test) {
  let paused;
  const store = {
    rows: new Map(),
    hits: [],
    calls: [],
    status: 200,
    paths: () => store.calls.map(({ path }) => path),
    /** Holds up all calls but searches, until the function that it returns is called. */
    pause() {
      let resume;
      paused = new Promise((resolve) => (resume = resolve));
      return resume;
    },
  };
  const routes = {
    "/add": async ({ messages }) => {
      await paused;
      const id = crypto.randomUUID();
      store.rows.set(id, messages);
      return { id };
    },
    "/has": async ({ id, messages }) => {
      await paused;
      return { found: isDeepStrictEqual(store.rows.get(id), messages) };
    },
    "/search": ({ limit }) => ({ hits: store.hits.slice(0, limit).map((text) => ({ text })) }),
  };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    store.calls.push({ path: request.url, ...body });
    if (store.status !== 200) response.writeHead(store.status).end();
    else response.end(JSON.stringify(await routes[request.url](body)));
  });
  return Object.assign(store, { url: `http://${(await listen(test, server)).address}` });
}
