import type { Collection } from "../store/store.js";
import type { Recipient } from "./channel.js";

/** One message to one recipient. It holds no text: that is composed at each attempt. */
export interface Delivery {
  readonly id: string;
  readonly topic: string;
  /** The id of the record that the message is about. */
  readonly about: string;
  readonly to: Recipient;
  /** `dropped`: by the time it could be sent, it was out of date, or its admin was no longer one. */
  readonly status: "pending" | "retrying" | "sent" | "refused" | "dropped";
  readonly attempts: number;
  readonly error?: string;
  readonly createdAt: number;
}

export function isUndelivered({ status }: Delivery): boolean {
  return status === "retrying" || status === "refused";
}

export function recipientKey({ channel, address }: Recipient): string {
  return `${channel}/${address}`;
}

export const deliveries: Collection<Delivery, "about" | "trouble" | "refusedTo"> = {
  name: "deliveries",
  version: 1,
  indexes: {
    about: (delivery) => delivery.about,
    trouble: (delivery) => (isUndelivered(delivery) ? "undelivered" : undefined),
    refusedTo: ({ status, to }) => (status === "refused" ? recipientKey(to) : undefined),
  },
  isHistory: ({ status }) => status !== "pending" && status !== "retrying",
};
