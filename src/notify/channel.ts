import type { Message } from "./message.js";

/** A way to reach admins. It sends once: retries are the notifier's work. */
export interface Channel {
  readonly name: string;
  /** The admins' addresses on this channel. */
  readonly admins: readonly string[];
  /** Rejects with the cause if a message could not be sent now. It sends none. */
  check(): Promise<void>;
  /** Resolves once the service has accepted it. Throws a `RefusedError` when no retry can help. */
  send(to: string, message: Message, attempt: Attempt): Promise<void>;
}

export interface Attempt {
  /** The delivery's id, the same for each attempt. */
  readonly id: string;
  /** Aborts when the attempt has been given up on. */
  readonly signal: AbortSignal;
}

/** The service said no for good: a wrong password, an unknown address. */
export class RefusedError extends Error {}

/** One admin on one channel. */
export interface Recipient {
  readonly channel: string;
  readonly address: string;
}

export function isSameRecipient(a: Recipient, b: Recipient | undefined): boolean {
  return a.channel === b?.channel && a.address === b.address;
}
