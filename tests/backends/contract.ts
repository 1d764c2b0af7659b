import { describe } from "vitest";
import type { Backend } from "../../src/runs/backend.js";
import { capsContract } from "./contract/caps.js";
import { failuresContract } from "./contract/failures.js";
import { filesContract } from "./contract/files.js";
import { lifecycleContract } from "./contract/lifecycle.js";
import { logsContract } from "./contract/logs.js";
import { parametersContract } from "./contract/parameters.js";
import { progressContract } from "./contract/progress.js";
import { resultsContract } from "./contract/results.js";
import { scriptsContract } from "./contract/scripts.js";

export interface Subject {
  /** The backend that the tests share. Its machines must be processes of this computer. */
  readonly backend: () => Backend;
  /** A new backend over the same state, as a restarted server would build. */
  readonly restarted: () => Backend;
}

const PARTS = {
  "a machine": lifecycleContract,
  "a script": scriptsContract,
  "a failure": failuresContract,
  parameters: parametersContract,
  "the result": resultsContract,
  progress: progressContract,
  logs: logsContract,
  files: filesContract,
  caps: capsContract,
};

/** What every backend must do, checked through the port alone. */
export function backendContract(subject: Subject): void {
  describe.each(Object.entries(PARTS))("%s", (_, part) => {
    part(subject);
  });
}
