import { codeOf, GateError } from "../base/errors.js";

/** What is stored cannot be read. It is never reset: the message names it for a person. */
export class DamagedStoreError extends Error {}

/** Tells a caller that a write failed, without the server's paths. */
export function storageFailure(cause: unknown): GateError {
  const code = codeOf(cause);
  const reason =
    code === "ENOSPC" || code === "EDQUOT"
      ? "The server's disk is full"
      : `The server could not write to its disk${typeof code === "string" ? ` (${code})` : ""}`;
  const error = new GateError(
    "storage_failed",
    `${reason}, so nothing was stored. It works again once the admin has made room or mended it.`,
  );
  error.cause = cause;
  return error;
}

/** A storage failure that is no matter of the server's disk. */
export class BucketError extends GateError {
  constructor(message: string) {
    super("storage_failed", message);
  }
}

export function isStorageFailure(error: unknown): boolean {
  return error instanceof GateError && error.code === "storage_failed";
}

/** For a `catch` that can do without what is lost, but must not take an outage for a loss. */
export function unlessOutage<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (isStorageFailure(error)) throw error;
    return fallback;
  };
}

export function storeClosed(): GateError {
  const message = "The server is stopping, so nothing was stored. Call again in a moment.";
  return new GateError("storage_failed", message);
}

export function unknownCursor(): GateError {
  return new GateError(
    "invalid_arguments",
    "cursor is not one that this list gave. Pass a next_cursor unchanged, or none to start over.",
  );
}
