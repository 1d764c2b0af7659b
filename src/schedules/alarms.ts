import type { Caller } from "../base/caller.js";
import { DAY, isoTime, SECOND } from "../base/clock.js";
import { GateError, notFound } from "../base/errors.js";
import { formatSeconds, formatTime } from "../base/format.js";
import { newId } from "../base/ids.js";
import { LIMITS } from "../base/limits.js";
import { appendEvent } from "../events/events.js";
import { facts, type Message, paragraph, quoted } from "../notify/message.js";
import type { Notifier } from "../notify/notifier.js";
import { createOnce, type IdempotencyKey } from "../store/idempotency.js";
import { mustGet, type Query, type Reader, type Store, type Transaction } from "../store/store.js";
import { clearTimer, setTimer, timers } from "../timers/timers.js";
import { type Alarm, alarms, type AlarmStatus } from "./alarm.js";

export const FIRE_ALARM = "alarm";
export const ALARM_TOPIC = "alarm";

/** From here on, a message says that its timer fired late. */
const NOTABLY_LATE = 5 * SECOND;

export interface NewAlarm extends Pick<Alarm, "name" | "message" | "data" | "notify"> {
  readonly when: { readonly inMs: number } | { readonly at: number };
  readonly key: IdempotencyKey | undefined;
}

/** The agents' own timers. */
export class Alarms {
  constructor(
    private readonly store: Store,
    private readonly notifier: Notifier,
    private readonly timeZone: string | undefined,
  ) {}

  set({ tenant, agent }: Caller, { when, key, ...fields }: NewAlarm): Promise<Alarm> {
    return this.store.transaction(tenant, async (tx) => {
      const alarmId = await createOnce(tx, key, async () => {
        const dueAt = "at" in when ? when.at : tx.now + Math.ceil(when.inMs);
        await checkCanSet(tx, dueAt);
        const id = newId("timer");
        const times = { createdAt: tx.now, dueAt };
        await tx.put(alarms, { id, agentId: agent.id, ...fields, status: "active", ...times });
        await setTimer(tx, FIRE_ALARM, id, dueAt);
        await appendEvent(tx, "timer.set", undefined, { timer_id: id, due_at: isoTime(dueAt) });
        return id;
      });
      return findAlarm(tx, alarmId);
    });
  }

  /** Leaves a timer that has ended as it is. */
  cancel(tenant: string, id: string): Promise<Alarm> {
    return this.store.transaction(tenant, async (tx) => {
      const alarm = await findAlarm(tx, id);
      if (alarm.status !== "active") return alarm;
      const cancelled: Alarm = { ...alarm, status: "cancelled" };
      await tx.put(alarms, cancelled);
      await clearTimer(tx, FIRE_ALARM, id);
      await appendEvent(tx, "timer.cancelled", undefined, { timer_id: id });
      return cancelled;
    });
  }

  /** The handler of `FIRE_ALARM` timers. */
  async fire(tx: Transaction, id: string): Promise<void> {
    const alarm = await mustGet(tx, alarms, id);
    await tx.put(alarms, { ...alarm, status: "expired", firedAt: tx.now });
    await appendEvent(tx, "timer.fired", alarm.agentId, {
      timer_id: id,
      timer_name: alarm.name,
      due_at: isoTime(alarm.dueAt),
      callback_message: alarm.message,
      callback_data: alarm.data,
    });
    if (alarm.notify) await this.notifier.tell(tx, ALARM_TOPIC, id);
  }

  get(tenant: string, id: string): Promise<Alarm> {
    return findAlarm(this.store.reader(tenant), id);
  }

  /** Newest first. */
  list(
    { tenant, agent }: Caller,
    status: AlarmStatus | undefined,
    page: Query<never>,
  ): Promise<Alarm[]> {
    const where = status
      ? (["status", `${agent.id}/${status}`] as const)
      : (["agent", agent.id] as const);
    return this.store.reader(tenant).list(alarms, { ...page, where, newestFirst: true });
  }

  /** The composer of `ALARM_TOPIC`. */
  async compose(tenant: string, id: string): Promise<Message> {
    const { name, message, dueAt, firedAt = dueAt } = await this.get(tenant, id);
    const late = firedAt - dueAt;
    return {
      // None of the agent's words, so that a timer cannot pass for an approval request.
      title: "An agent's timer fired",
      tone: "neutral",
      thread: id,
      blocks: [
        paragraph("An agent set this reminder. There is nothing in it to approve."),
        facts({
          Due: formatTime(dueAt, this.timeZone),
          "Late by": late >= NOTABLY_LATE ? formatSeconds(late / SECOND) : undefined,
          Timer: id,
        }),
        ...quoted("The agent's name for it", name, "prose", "name.txt"),
        ...quoted("The agent's message", message, "prose", "message.txt"),
      ],
    };
  }
}

export function countActiveAlarms(reader: Reader): Promise<number> {
  return reader.count(timers, ["kind", FIRE_ALARM]);
}

async function findAlarm(reader: Reader, id: string): Promise<Alarm> {
  const alarm = await reader.get(alarms, id);
  if (!alarm) throw notFound("timer", id, "list_timers");
  return alarm;
}

async function checkCanSet(tx: Transaction, dueAt: number): Promise<void> {
  if (dueAt <= tx.now) {
    const message = `at is in the past: it is now ${isoTime(tx.now)}. Give a later time.`;
    throw new GateError("invalid_arguments", message);
  }
  if (dueAt > tx.now + LIMITS.timerDays * DAY) {
    const message = `A timer can be at most ${LIMITS.timerDays} days away. Give an earlier time.`;
    throw new GateError("limit_exceeded", message);
  }
  if ((await countActiveAlarms(tx)) >= LIMITS.activeTimers) {
    const message = `${LIMITS.activeTimers} timers are already active. End some with cancel_timer.`;
    throw new GateError("limit_exceeded", message);
  }
}
