import { NotWritten } from "dedup-oracle";

/** Replies by which the store says that it has done nothing. */
const REFUSALS = [400, 401, 403, 404, 413, 422, 429];

/** A small HTTP memory service. Replace this file with the calls of your own. */
export class Store {
  #url;
  #userId;

  constructor(url, userId) {
    this.#url = url;
    this.#userId = userId;
  }

  /** Returns the new id. After a timeout or a 5xx the turn may be stored, so neither is NotWritten. */
  async add(messages, timeoutMs) {
    let response;
    try {
      response = await this.#post("/add", { messages }, timeoutMs);
    } catch (error) {
      if (error.cause?.code === "ECONNREFUSED") throw new NotWritten("the store is down");
      throw error;
    }
    if (REFUSALS.includes(response.status)) {
      throw new NotWritten(`the store refused with HTTP ${response.status}`);
    }
    return String((await readJson(response)).id);
  }

  /** Whether the row is live and still holds these messages. An edited row is no original. */
  async has(id, messages, timeoutMs) {
    return (await readJson(await this.#post("/has", { id, messages }, timeoutMs))).found;
  }

  /** Returns `{ text }` hits, best first. */
  async search(query, limit, timeoutMs) {
    return (await readJson(await this.#post("/search", { query, limit }, timeoutMs))).hits;
  }

  #post(path, fields, timeoutMs) {
    return fetch(this.#url + path, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ userId: this.#userId, ...fields }),
      signal: AbortSignal.timeout(timeoutMs),
    });
  }
}

function readJson(response) {
  if (!response.ok) throw new Error(`the store answered with HTTP ${response.status}`);
  return response.json();
}
