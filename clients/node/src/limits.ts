export const MAX_ITEMS = 10_000;
export const MAX_ITEMS_WITH_ORIGINALS = 1_000;
export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
export const MAX_RECEIPT_BYTES = 4096;
export const MIN_WINDOW_MS = 1_000;
export const MAX_LEASE_MS = 24 * 60 * 60 * 1000;
/** Fits the eight digits of the grpc-timeout header. */
export const MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000;
