import { backoff, type Clock, MINUTE, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { derivedId } from "../base/ids.js";
import type { Log } from "../base/log.js";
import type { Redact } from "../base/redact.js";
import { oneLine } from "../base/text.js";
import { appendEvent } from "../events/events.js";
import { mustGet, type Store, type Transaction } from "../store/store.js";
import { waitFor } from "../store/wait.js";
import { setTimerSoon } from "../timers/timers.js";
import { type Channel, isSameRecipient, type Recipient, RefusedError } from "./channel.js";
import { deliveries, type Delivery, recipientKey } from "./deliveries.js";
import { facts, type Message, paragraph } from "./message.js";
import { type Notice, NOTICE_TOPIC, noticeMessage, notices } from "./notices.js";

export const DELIVER = "deliver";

const REFUSAL_TOPIC = "delivery-refused";
const UNDELIVERED = { where: ["trouble", "undelivered"], newestFirst: true, limit: 500 } as const;
const LONGEST_RETRY = 5 * MINUTE;
/** Long enough for a dead mail server to show in the agent's reply, too short to hold it up. */
const FIRST_ATTEMPT_WAIT = 2 * SECOND;

/** Writes the message about a record, or gives `undefined` when there is no need for it any more. */
export type Composer = (
  tenant: string,
  about: string,
  to: Recipient,
) => Promise<Message | undefined>;

/** Delivers messages to the admins, at least once each. */
export class Notifier {
  private readonly composers = new Map<string, Composer>();
  /** Sent, but not yet stored as sent. Without it, a full disk would repeat each message. */
  private readonly unrecorded = new Map<string, Partial<Delivery>>();

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly channels: readonly Channel[],
    private readonly redact: Redact,
    private readonly log: Log,
  ) {
    this.on(REFUSAL_TOPIC, (tenant, about) => this.composeRefusal(tenant, about));
    this.on(NOTICE_TOPIC, async (tenant, id) =>
      noticeMessage(await mustGet(store.reader(tenant), notices, id)),
    );
  }

  on(topic: string, composer: Composer): void {
    this.composers.set(topic, composer);
  }

  admins(): Recipient[] {
    return this.channels.flatMap(({ name, admins }) =>
      admins.map((address) => ({ channel: name, address })),
    );
  }

  isAdmin(recipient: Recipient): boolean {
    return this.admins().some((admin) => isSameRecipient(admin, recipient));
  }

  /** Owes each admin one message on this topic about this record, however often it is called. */
  async tell(tx: Transaction, topic: string, about: string, except?: Recipient): Promise<void> {
    for (const to of this.admins()) {
      const id = derivedId("msg", topic, about, to.channel, to.address);
      const earlier = await tx.get(deliveries, id);
      if (isSameRecipient(to, except) || (earlier && earlier.status !== "dropped")) continue;
      const createdAt = tx.now;
      await tx.put(deliveries, { id, topic, about, to, status: "pending", attempts: 0, createdAt });
      await setTimerSoon(tx, DELIVER, id);
    }
  }

  async notice(tx: Transaction, notice: Notice): Promise<void> {
    if (await tx.get(notices, notice.id)) return;
    await tx.put(notices, { ...notice, text: this.redact(notice.text) });
    await this.tell(tx, NOTICE_TOPIC, notice.id);
  }

  /** A notice in a transaction of its own, for callers that must go on even if it cannot be stored. */
  async alert(tenant: string, notice: Notice): Promise<void> {
    this.log.warn({ notice: notice.id }, `${notice.title}. ${notice.text}`);
    await this.store.transaction(tenant, (tx) => this.notice(tx, notice)).catch(() => {});
  }

  /** The handler of `DELIVER` timers. */
  async attempt(tenant: string, id: string, signal: AbortSignal): Promise<void> {
    const delivery = await mustGet(this.store.reader(tenant), deliveries, id);
    if (delivery.status === "sent" || delivery.status === "dropped") return;
    const outcome = this.unrecorded.get(id) ?? (await this.send(tenant, delivery, signal));
    if (outcome.status === "sent") this.unrecorded.set(id, outcome);
    await this.store.transaction(tenant, (tx) => this.record(tx, { ...delivery, ...outcome }));
    this.unrecorded.delete(id);
  }

  /** Settings change only at a start, so a start is when a refused message may get through. */
  async retryUndelivered(tx: Transaction): Promise<void> {
    for (const { id } of await tx.list(deliveries, UNDELIVERED)) {
      await setTimerSoon(tx, DELIVER, id);
    }
  }

  undelivered(tenant: string): Promise<Delivery[]> {
    return this.store.reader(tenant).list(deliveries, UNDELIVERED);
  }

  about(tenant: string, id: string): Promise<Delivery[]> {
    return this.store.reader(tenant).list(deliveries, { where: ["about", id] });
  }

  /** Resolves once each message about a record has been tried, or after a short while. */
  async firstAttempts(tenant: string, id: string, signal: AbortSignal): Promise<void> {
    await waitFor(this.store, this.clock, {
      ms: FIRST_ATTEMPT_WAIT,
      signal,
      wakesOn: (change) => change.collection === deliveries.name,
      read: () => this.about(tenant, id),
      until: (found) => found.every(({ status }) => status !== "pending"),
    });
  }

  private async send(
    tenant: string,
    delivery: Delivery,
    signal: AbortSignal,
  ): Promise<Partial<Delivery>> {
    const { id, topic, about, to } = delivery;
    const attempts = delivery.attempts + 1;
    const channel = this.channels.find(({ name }) => name === to.channel);
    if (!channel)
      return { status: "refused", error: `The ${to.channel} channel is no longer set up.` };
    if (!this.isAdmin(to)) return { status: "dropped" };
    try {
      const compose = this.composers.get(topic);
      if (!compose) throw new Error(`Nothing composes messages on "${topic}".`);
      const message = await compose(tenant, about, to);
      if (!message) return { status: "dropped" };
      await channel.send(to.address, message, { id, signal });
      return { status: "sent", attempts, error: undefined };
    } catch (cause) {
      // A service's answer can quote our password, or the decision link that it did not like.
      const error = oneLine(this.redact(messageOf(cause)), 300);
      this.log.warn({ delivery: id, channel: to.channel, attempts, error }, "A delivery failed.");
      return { status: cause instanceof RefusedError ? "refused" : "retrying", attempts, error };
    }
  }

  private async record(tx: Transaction, delivery: Delivery): Promise<void> {
    const { id, topic, about, to, status, attempts, error } = delivery;
    const data = { topic, about, channel: to.channel, to: to.address, error };
    // An attempt that hung, and was given up on, may end after a later one has succeeded.
    if ((await mustGet(tx, deliveries, id)).status === "sent") return;
    const refusedBefore = await tx.list(deliveries, {
      where: ["refusedTo", recipientKey(to)],
      limit: 1,
    });
    await tx.put(deliveries, delivery);
    if (status === "pending" || status === "retrying") {
      return setTimerSoon(tx, DELIVER, id, backoff(attempts, LONGEST_RETRY));
    }
    await appendEvent(tx, `delivery.${status}`, undefined, data);
    if (topic === REFUSAL_TOPIC) return;
    if (status === "refused" && refusedBefore.length === 0)
      await this.tell(tx, REFUSAL_TOPIC, id, to);
    // The address may have been a typo, so whoever is an admin now is owed the message.
    if (status === "dropped" && !this.isAdmin(to)) await this.tell(tx, topic, about);
  }

  private async composeRefusal(tenant: string, id: string): Promise<Message | undefined> {
    const { status, to, about, error } = await mustGet(this.store.reader(tenant), deliveries, id);
    if (status !== "refused") return undefined;
    return {
      title: `A message to ${to.address} was refused`,
      tone: "bad",
      thread: derivedId("refused", to.channel, to.address),
      blocks: [
        facts({ Channel: to.channel, About: about, "The service said": error }),
        paragraph(
          "Correct the settings and restart the server. It then sends all that this address has missed.",
        ),
      ],
    };
  }
}
