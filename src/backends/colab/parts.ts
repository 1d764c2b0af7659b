import type { Clock } from "../../base/clock.js";
import type { Log } from "../../base/log.js";
import type { Alert } from "../../runs/backend.js";
import type { ColabApi } from "./api.js";
import type { Records } from "./records.js";

/** What creating, releasing and watching runtimes have in common. */
export interface Parts {
  readonly api: ColabApi;
  readonly records: Records;
  readonly clock: Clock;
  readonly log: Log;
  readonly alert: Alert;
}
