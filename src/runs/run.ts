import type { Agent } from "../base/caller.js";
import { MINUTE } from "../base/clock.js";
import { hashOf } from "../base/ids.js";
import type { JsonObject } from "../base/json.js";
import type { Quote } from "../policy/rates.js";
import type { BlobRef } from "../store/blobs.js";
import type { Collection } from "../store/store.js";
import type { Progress } from "./run-folder.js";
import { hasEnded, holdsMachine, type RunStatus } from "./status.js";
import { type Code, codeHash } from "./task.js";

/** All that decides what a run does and may cost. An approval is bound to its hash. */
export interface Spec {
  readonly code: Code;
  readonly params: JsonObject;
  readonly args: readonly string[];
  readonly backend: string;
  readonly hardware: string;
  readonly maxMinutes: number;
  readonly isSandboxed: boolean;
}

export function specHash(spec: Spec): string {
  return hashOf({ version: 1, ...spec, code: codeHash(spec.code) });
}

export interface Usage {
  /** For how long the machine was held. */
  readonly seconds: number;
  readonly units: number;
}

export interface Outputs {
  /** The `result`, as JSON. */
  readonly result?: BlobRef;
  /** A JSON list of `NamedBlob`s, since a record is no place for a thousand names. */
  readonly fileList?: BlobRef;
  readonly warnings: readonly string[];
}

/** An approved run's code, to compare a later version with. */
export interface ApprovedVersion {
  readonly runId: string;
  readonly code: Code;
  readonly approvedAt: number;
}

/** One execution of a task. */
export interface Run {
  readonly id: string;
  readonly agent: Agent;
  readonly taskId: string;
  readonly spec: Spec;
  /** The spec's hash when the run was made, for finding repeats. The gate computes its own. */
  readonly hash: string;
  /** The agent's words. */
  readonly reason?: string;
  /** What both the agent and the admin should know before it runs. */
  readonly caution?: string;
  readonly status: RunStatus;
  /** The spec's cap, or the lower one that an admin gave. */
  readonly capMinutes: number;
  readonly quote: Quote;

  readonly requestId?: string;
  readonly comparedWith?: ApprovedVersion;
  /** Absent for a run that policy let through by itself. */
  readonly grantId?: string;
  readonly decidedBy?: string;
  readonly adminNotes?: string;

  readonly createdAt: number;
  /** The cap counts from here. */
  readonly machineAskedAt?: number;
  readonly startedAt?: number;
  readonly endedAt?: number;
  readonly stopRequested?: boolean;
  /** The runner outlasted the cap, and the supervisor stops it. */
  readonly isOverdue?: boolean;
  /** Why it is not getting on, for the agent. */
  readonly delay?: string;

  readonly progress?: Progress;
  readonly error?: string;
  readonly outputs?: Outputs;
  readonly usage?: Usage;
}

export function workKey(agent: Agent, work: string): string {
  return `${agent.id}/${work}`;
}

const keyIf = (condition: boolean, key: () => string): string | undefined =>
  condition ? key() : undefined;

export const runs: Collection<
  Run,
  | "unfinished"
  | "queuedOn"
  | "activeOn"
  | "unfinishedWork"
  | "deniedWork"
  | "deniedFile"
  | "completedCode"
> = {
  name: "runs",
  version: 1,
  indexes: {
    unfinished: (run) => keyIf(!hasEnded(run.status), () => ""),
    queuedOn: (run) => keyIf(run.status === "queued", () => run.spec.backend),
    activeOn: (run) => keyIf(holdsMachine(run.status), () => run.spec.backend),
    unfinishedWork: (run) => keyIf(!hasEnded(run.status), () => workKey(run.agent, run.hash)),
    deniedWork: (run) => keyIf(run.status === "denied", () => workKey(run.agent, run.hash)),
    deniedFile: (run) =>
      keyIf(run.status === "denied", () => workKey(run.agent, run.spec.code.entry)),
    completedCode: (run) => keyIf(run.status === "completed", () => codeHash(run.spec.code)),
  },
  isHistory: (run) => hasEnded(run.status),
};

/** When the run's time is up. */
export function deadlineOf(run: Run): number {
  return (run.machineAskedAt ?? Infinity) + run.capMinutes * MINUTE;
}

export type LogName = "stdout" | "stderr";

export function logBlobName(runId: string, log: LogName): string {
  return `${runId}.${log}`;
}
