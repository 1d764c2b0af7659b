import type { Delivery } from "../notify/deliveries.js";
import type { Call } from "./tool.js";

export interface DeliveryView {
  readonly channel: string;
  readonly status: Delivery["status"];
  readonly error?: string;
}

const MAX_SHOWN = 5;

/** How the messages about a record went, failures first. */
export async function deliveriesAbout(call: Call, id: string): Promise<DeliveryView[]> {
  return (await call.services.deliveries.about(call.tenant, id))
    .filter(({ status }) => status !== "dropped")
    .map(({ to, status, error }) => ({ channel: to.channel, status, error }))
    .sort((a, b) => Number(Boolean(b.error)) - Number(Boolean(a.error)))
    .slice(0, MAX_SHOWN);
}

/** Whether an admin knows of a pending request and, if none does, how a person can decide it. */
export function whoWasAsked(requestId: string, deliveries: readonly DeliveryView[]): string {
  const byHand = `Ask your user to run \`colab-gate approve ${requestId}\` or \`colab-gate deny ${requestId}\` in a terminal.`;
  const sent = deliveries.find(({ status }) => status === "sent");
  const [first] = deliveries;
  if (sent) return `An admin was asked by ${sent.channel}.`;
  if (!first) return `No channel is set up, so no admin was told. ${byHand}`;
  if (!first.error) return `An admin is being asked by ${first.channel}.`;
  return `${notDelivered(first)} The request still stands. ${byHand}`;
}

/** A sentence on a message that has not arrived, if there is one. */
export function deliveryTrouble([first]: readonly DeliveryView[]): string {
  return first?.error ? ` ${notDelivered(first)}` : "";
}

function notDelivered({ channel, status }: DeliveryView): string {
  const outlook = status === "refused" ? "it was refused for good" : "it is being retried";
  return `The ${channel} to an admin could not be delivered: ${outlook} (see deliveries).`;
}
