/** Where warnings go. `console` and most logging libraries fit. */
export interface Logger {
  warn(message: string): void;
}

/** Set on the client, and overridden by a call. */
export interface CallOptions {
  /** Keeps destinations and purposes apart. */
  namespace?: string | undefined;
  /** Shortens the server's window. At least 1,000. */
  windowMs?: number | undefined;
  /** Throws where the client would fail open. */
  strict?: boolean | undefined;
}

export interface ClientOptions extends CallOptions {
  /** Default: `DEDUP_ORACLE_TOKEN`. */
  token?: string | undefined;
  /** A PEM file of the authorities to trust. Default: `DEDUP_ORACLE_CA_CERT`. */
  caCert?: string | undefined;
  /** A PEM file of this client's certificate. Default: `DEDUP_ORACLE_CLIENT_CERT`. */
  clientCert?: string | undefined;
  /** A PEM file of that certificate's key. Default: `DEDUP_ORACLE_CLIENT_KEY`. */
  clientKey?: string | undefined;
  /** The deadline of one request from when it is sent, retries included. Default: 1,000. */
  timeoutMs?: number | undefined;
  /** Default: `console`. */
  logger?: Logger | undefined;
}

/** How to name items that are not strings. Give one of the two. */
export interface ItemOptions<T> {
  text?: ((item: T) => string) | undefined;
  /** For writers that already have an MD5, SHA-1 or SHA-256 hex digest. */
  hash?: ((item: T) => string) | undefined;
}

export interface FilterOptions<T> extends CallOptions, ItemOptions<T> {}

/** What `guard` and `idempotent` share. */
export interface LeaseOptions extends CallOptions {
  /** How long a crashed writer's items stay held. Default: 30,000. */
  leaseMs?: number | undefined;
  /** How long to wait for items that other writers hold. Default: 60,000. */
  waitMs?: number | undefined;
  /** Marks errors besides `NotWritten` after which the write surely did not happen. */
  notWritten?: ((error: unknown) => boolean) | undefined;
  /** Stops the waiting, and any write that has not begun. */
  signal?: AbortSignal | undefined;
}

export interface GuardOptions<T> extends LeaseOptions, ItemOptions<T> {
  /** Whether a duplicate's original is live and unchanged. If not, or in doubt, it is written. */
  exists?: ((item: T, receipt: string) => boolean | Promise<boolean>) | undefined;
}

/** The items to write now. Each may be settled once, by its index, before the write ends. */
export type Batch<T> = T[] & {
  /** Where each item stands among those given to `guard`. */
  readonly places: readonly number[];
  /** Says that an item is stored. Its later duplicates get the receipt. */
  readonly commit: (index: number, receipt?: string) => void;
  /** Says that an item is surely not stored, so that another writer may store it. */
  readonly release: (index: number) => void;
};

/** Stores a batch. If it ends without an error, the items that it has not settled are committed. */
export type Write<T> = (batch: Batch<T>) => unknown;

/** What `guard` did with one item. */
export interface Outcome<T> {
  item: T;
  status: "written" | "duplicate" | "repeated" | "not_written";
  /** Left by whichever write stored the item. May be empty. */
  receipt: string;
}
