import { hashOf } from "../base/ids.js";
import type { BlobRef } from "../store/blobs.js";
import type { Collection } from "../store/store.js";
import { groupOf, type RunStatus } from "./status.js";

export interface NamedBlob extends BlobRef {
  readonly name: string;
}

/** An immutable tree of files, with the one to run. */
export interface Code {
  readonly entry: string;
  /** In order of name. */
  readonly files: readonly NamedBlob[];
  /** Arguments for `pip install`. */
  readonly requirements: readonly string[];
}

export interface Task {
  readonly id: string;
  readonly agentId: string;
  readonly code: Code;
  /** The globals that a parameter has an effect on, where that could be told. */
  readonly parameters?: readonly string[];
  readonly createdAt: number;
  readonly latestRun?: { readonly id: string; readonly status: RunStatus };
}

export const tasks: Collection<Task, "agent" | "status" | "group"> = {
  name: "tasks",
  version: 1,
  indexes: {
    agent: (task) => task.agentId,
    status: (task) => task.latestRun && `${task.agentId}/${task.latestRun.status}`,
    group: (task) => `${task.agentId}/${groupOf(task.latestRun?.status)}`,
  },
  isHistory: () => true,
};

export function codeHash({ entry, files, requirements }: Code): string {
  return hashOf({
    version: 1,
    entry,
    requirements,
    files: files.map(({ name, hash }) => [name, hash]),
  });
}
