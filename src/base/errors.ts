export type ErrorCode =
  | "already_ended"
  | "backend_unavailable"
  | "budget_exceeded"
  | "hardware_unavailable"
  | "idempotency_conflict"
  | "internal_error"
  | "invalid_arguments"
  | "limit_exceeded"
  | "not_found"
  | "storage_failed"
  | "syntax_error";

/** A refusal that the caller can act on. Its message is safe to show and names the next step. */
export class GateError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details?: Readonly<Record<string, unknown>>,
  ) {
    super(message);
  }
}

/** Wrong usage or settings: a command prints the message and exits with 2. */
export class UsageError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or library error, such as ENOENT. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

/** For `.catch()`: a file that is not there gives `undefined`; any other error goes on. */
export function ignoreMissing(error: unknown): undefined {
  if (codeOf(error) === "ENOENT") return undefined;
  throw error;
}
