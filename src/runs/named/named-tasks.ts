import type { Caller } from "../../base/caller.js";
import { GateError, notFound } from "../../base/errors.js";
import { derivedId } from "../../base/ids.js";
import { oneLine } from "../../base/text.js";
import { isStorageFailure } from "../../store/errors.js";
import type { Collection, Store } from "../../store/store.js";
import { runs } from "../run.js";
import { tasks } from "../task.js";
import type { Tasks, Uploaded } from "../tasks.js";
import { problemOf } from "./problem.js";
import type { Shelf, ShelvedCode } from "./shelf.js";

const VERSIONS_KEPT = 50;

/** The tasks that a name has stood for, for one agent, newest first. */
export const namedVersions: Collection<{
  readonly id: string;
  readonly taskIds: readonly string[];
}> = { name: "named-versions", version: 1, indexes: {}, isHistory: () => true };

const versionsId = ({ agent }: Caller, name: string): string => derivedId("named", agent.id, name);

/** Turns a name into a task like any other, so that an approval is bound to one version. */
export class NamedTasks {
  constructor(private readonly parts: { store: Store; tasks: Tasks; shelf: Shelf }) {}

  /** The id of the version that is there now. */
  async current(caller: Caller, name: string): Promise<string> {
    const taskId = await this.store(caller, name);
    const id = versionsId(caller, name);
    await this.parts.store.transaction(caller.tenant, async (tx) => {
      const { taskIds = [] } = (await tx.get(namedVersions, id)) ?? {};
      if (taskIds[0] === taskId) return;
      const newestFirst = [...new Set([taskId, ...taskIds])].slice(0, VERSIONS_KEPT);
      await tx.put(namedVersions, { id, taskIds: newestFirst });
    });
    return taskId;
  }

  /** The id of the version that has this agent's latest run, whatever has become of the file. */
  async lastRun(caller: Caller, name: string): Promise<string> {
    const reader = this.parts.store.reader(caller.tenant);
    const { taskIds = [] } = (await reader.get(namedVersions, versionsId(caller, name))) ?? {};
    let latest: { taskId: string; createdAt: number } | undefined;
    for (const taskId of taskIds) {
      const runId = (await reader.get(tasks, taskId))?.latestRun?.id;
      const run = runId === undefined ? undefined : await reader.get(runs, runId);
      if (run && run.createdAt > (latest?.createdAt ?? -Infinity))
        latest = { taskId, createdAt: run.createdAt };
    }
    if (latest) return latest.taskId;
    throw notFound("run of a task named", name, "list_tasks, or call run_calculation");
  }

  private async store(caller: Caller, name: string): Promise<string> {
    const { shelf } = this.parts;
    const all = await shelf.list();
    const shelved = all.find((each) => each.name === name);
    if (!shelved) {
      const known = oneLine(all.map((each) => each.name).join(", "), 500) || "none";
      const message = `There is no task ${JSON.stringify(name)}. The named tasks are: ${known}. See list_tasks, or make one with upload_code.`;
      throw new GateError("not_found", message);
    }
    const broken = (error: unknown): never => {
      throw new GateError(
        error instanceof GateError ? error.code : "invalid_arguments",
        `The task "${name}" cannot run until an admin mends it in the home's tasks folder. ${problemOf(error)}`,
      );
    };
    const code = await shelf.read(shelved).catch(broken);
    const { task } = await this.upload(caller, code).catch((error: unknown) => {
      if (error instanceof GateError && !isStorageFailure(error)) return broken(error);
      throw error;
    });
    return task.id;
  }

  private async upload(caller: Caller, { upload, folder }: ShelvedCode): Promise<Uploaded> {
    const { tasks: stored } = this.parts;
    if (!folder) return stored.upload(caller, upload, undefined);
    const snapshot = await stored.snapshots.keep(caller, folder);
    return stored.uploadFolder(caller, { snapshot, entry: folder.entry }, undefined);
  }
}
