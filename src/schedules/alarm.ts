import type { Json } from "../base/json.js";
import type { Collection } from "../store/store.js";

export const ALARM_STATUSES = ["active", "expired", "cancelled"] as const;
export type AlarmStatus = (typeof ALARM_STATUSES)[number];

/** A timer that an agent set. The tools call it a timer; here that is the engine's word. */
export interface Alarm {
  readonly id: string;
  readonly agentId: string;
  readonly name?: string;
  readonly message?: string;
  readonly data?: Json;
  /** Whether the admins are told when it fires. */
  readonly notify: boolean;
  /** `expired` once it has fired. */
  readonly status: AlarmStatus;
  readonly createdAt: number;
  readonly dueAt: number;
  readonly firedAt?: number;
}

export const alarms: Collection<Alarm, "agent" | "status"> = {
  name: "alarms",
  version: 1,
  indexes: {
    agent: (alarm) => alarm.agentId,
    status: (alarm) => `${alarm.agentId}/${alarm.status}`,
  },
  // Also while it is active: only the engine's small row has to be in every write.
  isHistory: () => true,
};
