import * as http2 from "node:http2";
import * as net from "node:net";
import * as tls from "node:tls";
import { MAX_MESSAGE_BYTES } from "../limits.js";
import type { Endpoint } from "./endpoint.js";

const KEEPALIVE_MS = 30_000;
// Node's default of 10 is less than one full request, and resets streams beyond it.
const SESSION_MEMORY_MB = 1024;

/** One HTTP/2 connection. It never keeps the process alive: a waiting call's deadline timer does. */
export class Connection {
  readonly authority: string;
  readonly #socket: net.Socket;
  readonly #session: http2.ClientHttp2Session;
  #callCount = 0;
  #retired = false;

  constructor(endpoint: Endpoint) {
    this.authority = endpoint.authority;
    const { origin } = new URL(`${endpoint.loadTls ? "https" : "http"}://${endpoint.authority}`);
    this.#socket = openSocket(endpoint).setNoDelay().setKeepAlive(true, KEEPALIVE_MS).unref();
    this.#session = http2.connect(origin, {
      createConnection: () => this.#socket,
      maxSessionMemory: SESSION_MEMORY_MB,
      settings: { enablePush: false, initialWindowSize: MAX_MESSAGE_BYTES },
    });
    // With the default window of 64 KiB, a large reply would take many round trips.
    this.#session.once("connect", () => {
      if (!this.#session.destroyed) this.#session.setLocalWindowSize(MAX_MESSAGE_BYTES);
    });
    // Each call learns of an error through its own stream.
    for (const event of ["error", "goaway", "close"]) {
      this.#session.on(event, () => {
        this.retire();
      });
    }
  }

  get usable(): boolean {
    return !this.#retired && !this.#session.closed && !this.#session.destroyed;
  }

  startCall(headers: http2.OutgoingHttpHeaders): http2.ClientHttp2Stream {
    const stream = this.#session.request(headers);
    this.#callCount += 1;
    return stream;
  }

  endCall(): void {
    this.#callCount -= 1;
    this.#closeIfDone();
  }

  /** Takes no more calls, and closes when those in flight have ended. */
  retire(): void {
    this.#retired = true;
    this.#closeIfDone();
  }

  #closeIfDone(): void {
    if (!this.#retired || this.#callCount > 0) return;
    this.#session.destroy();
    // A pending connect or write holds the event loop even on an unreferenced socket.
    this.#socket.destroy();
  }
}

function openSocket({ host, port, loadTls }: Endpoint): net.Socket {
  if (!loadTls) return net.connect({ host, port });
  return tls.connect({
    host,
    port,
    secureContext: loadTls(),
    ALPNProtocols: ["h2"],
    servername: net.isIP(host) ? undefined : host,
  });
}
