import type { Agent } from "../base/caller.js";
import { MINUTE, SECOND } from "../base/clock.js";
import { isBilled } from "../base/units.js";
import type { Quote } from "../policy/rates.js";
import type { BlobRef } from "../store/blobs.js";
import type { Collection } from "../store/store.js";
import type { MachineOrder, NotNowError } from "./backend.js";
import type { Delivered, Slots } from "./drive-port.js";
import { type Exit, graceSeconds, type Progress } from "./run-folder.js";
import type { Spec } from "./spec.js";
import { hasEnded, holdsMachine, type RunStatus } from "./status.js";
import { type Code, codeHash } from "./task.js";

/** A run's place in its schedule. */
export interface ScheduledAs {
  readonly timerId: string;
  /** The agent's words. */
  readonly name?: string;
  readonly scheduleHash: string;
  readonly dueAt: number;
  readonly timeZone: string;
  /** `dueAt` as the code gets it. */
  readonly localTime: string;
  readonly skippedBefore?: number;
  readonly failuresBefore: number;
  readonly previousResult?: BlobRef;
  /** Whether the admins hear only of some of its runs. */
  readonly isQuiet: boolean;
  /** Set for one that was asked for apart from the schedule's times. */
  readonly isExtra?: boolean;
}

export interface Sweep {
  /** In the order of the parameter sets. An earlier run may stand in for one. */
  readonly partIds: readonly string[];
  /** The parameters that the sets have. */
  readonly names: readonly string[];
  /** How many parts are its own. */
  readonly size: number;
  /** When it last started a part, and how often it has. */
  readonly turnAt?: number;
  readonly turns?: number;
}

export interface Usage {
  /** For how long the machine was held. */
  readonly seconds: number;
  readonly units: number;
}

/** A run's lost attempts, together. They are paid for, and count towards its cap. */
export interface EarlierAttempts extends Usage {
  readonly attempts: number;
  /** Where the next attempt's logs begin. */
  readonly logBytes: Readonly<Record<LogName, number>>;
}

export interface KeptCheckpoint {
  readonly fileList: BlobRef;
  readonly files: number;
  readonly bytes: number;
  readonly progress: Progress | null;
  readonly at: number;
}

export interface Resources {
  readonly peakMemoryBytes?: number;
  readonly gpu?: NonNullable<Exit["gpu"]>;
}

export interface Waiting {
  readonly for: NotNowError["waitsFor"];
  readonly since: number;
  readonly tries: number;
  readonly notBefore: number;
}

export interface Outputs {
  /** The `result`, as JSON. */
  readonly result?: BlobRef;
  /** A JSON list of `NamedBlob`s, since a record is no place for a thousand names. */
  readonly fileList?: BlobRef;
  readonly drive?: Delivered;
  /** Once the logs are whole. It spares each reader two questions to the blobs. */
  readonly logBytes?: Readonly<Record<LogName, number>>;
  readonly warnings: readonly string[];
}

/** An approved run's code, to compare a later version with. */
export interface ApprovedVersion {
  readonly code: Code;
  readonly approvedAt: number;
}

/** One execution of a task, the life of one live runtime, or a sweep as a whole. */
export interface Run {
  readonly id: string;
  readonly agent: Agent;
  /** A live runtime is no run of a task, even if it has the files of one. */
  readonly taskId?: string;
  readonly spec: Spec;
  /** What it covered when the run was made, for finding repeats. The gate computes its own. */
  readonly hash: string;
  /** The agent's words. */
  readonly reason?: string;
  /** In the workspace. */
  readonly projectId?: string;
  /** What both the agent and the admin should know before it runs. */
  readonly caution?: string;
  readonly occurrence?: ScheduledAs;
  readonly sweep?: Sweep;
  /** The sweep that it was made for. */
  readonly partOf?: string;
  readonly status: RunStatus;
  /** The spec's cap, or the lower one that an admin gave, with its extensions. */
  readonly capMinutes: number;
  readonly extendedMinutes?: number;
  readonly extensionRequestId?: string;
  /** The cap that its progress was last seen to be too slow for. */
  readonly overrunSeenAtCap?: number;
  readonly quote: Quote;

  readonly requestId?: string;
  readonly comparedWith?: ApprovedVersion;
  /** Absent for a run that policy let through by itself. */
  readonly grantId?: string;
  /** The night's budget that it runs under, and how much of its ceiling that pays for. */
  readonly budget?: { readonly id: string; readonly units: number };
  /** Why the agent's budget did not cover it, when it was last priced. */
  readonly budgetObjection?: string;
  readonly decidedBy?: string;
  readonly adminNotes?: string;

  readonly createdAt: number;
  /** Whether a backend has ever been asked for its machine, so that there may be one to release. */
  readonly wasOrdered?: boolean;
  /** Set while it is queued again because it could not get a machine. */
  readonly waiting?: Waiting;
  /** Where servers share a store: the host that last supervised it, and whether no other can. */
  readonly host?: { readonly id: string; readonly isBinding: boolean };
  /** The one that it got. */
  readonly hardware?: string;
  /** The cap counts from here. */
  readonly machineAskedAt?: number;
  readonly startedAt?: number;
  readonly endedAt?: number;
  readonly stopRequested?: boolean;
  /** The admin who stopped it. */
  readonly stoppedBy?: string;
  /** The runner outlasted the cap, and the supervisor stops it. */
  readonly isOverdue?: boolean;
  /** When a live runtime's agent was last warned that it would close for being idle. */
  readonly warnedAt?: number;
  /** Why a live runtime is being closed in good order. */
  readonly closedFor?: "agent" | "idle";
  readonly closing?: {
    /** When its session first heard so, and how often it was out of reach before. */
    readonly heardAt?: number;
    readonly misses?: number;
    /** Its code is stopped as by a cancel, but its outputs are waited for. */
    readonly isForced?: boolean;
  };
  /** Why it is not getting on, for the agent. */
  readonly delay?: string;

  /** Where on Drive its outputs go. Stored before the folder is made. */
  readonly slots?: Slots;

  readonly earlier?: EarlierAttempts;
  readonly checkpoint?: KeptCheckpoint;
  /** Since when the server knows it to do nothing. */
  readonly stalledAt?: number;
  readonly progress?: Progress;
  readonly error?: string;
  readonly outputs?: Outputs;
  /** When retention took its files, its logs, its checkpoint and a result that is not small. */
  readonly outputsRemovedAt?: number;
  readonly resources?: Resources;
  readonly usage?: Usage;
  /** How it is about to end, stored before a billed machine goes. */
  readonly ending?: Ending;
  /** Whether its billed machine is confirmed gone, or has passed to another run. */
  readonly isReleased?: boolean;
  readonly passedTo?: string;
}

export interface Ending extends Pick<
  Run,
  "error" | "outputs" | "progress" | "resources" | "hardware" | "isReleased"
> {
  readonly status: RunStatus;
  /** For how long a machine was held, if one was. */
  readonly seconds?: number;
}

export function workKey(agent: Agent, work: string): string {
  return `${agent.id}/${work}`;
}

const keyIf = (condition: boolean, key: () => string): string | undefined =>
  condition ? key() : undefined;

export const runs: Collection<
  Run,
  | "status"
  | "whole"
  | "project"
  | "unfinished"
  | "queuedOn"
  | "activeOn"
  | "unfinishedWork"
  | "deniedWork"
  | "deniedFile"
  | "completedCode"
  | "completedWork"
  | "unfinishedPart"
  | "under"
  | "unfinishedUnder"
  | "fileUnder"
  | "keepsOutputs"
> = {
  name: "runs",
  version: 1,
  indexes: {
    status: (run) => run.status,
    whole: (run) => keyIf(!run.partOf, () => ""),
    project: (run) => (run.partOf ? undefined : run.projectId),
    unfinished: (run) => keyIf(!hasEnded(run.status), () => ""),
    queuedOn: (run) => keyIf(run.status === "queued" && !run.sweep, () => run.spec.backend),
    activeOn: (run) =>
      keyIf(holdsMachine(run.status) && !run.sweep && !run.passedTo, () => run.spec.backend),
    unfinishedWork: (run) =>
      keyIf(!hasEnded(run.status) && !run.partOf, () => workKey(run.agent, run.hash)),
    deniedWork: (run) =>
      keyIf(run.status === "denied" && !run.partOf, () => workKey(run.agent, run.hash)),
    deniedFile: (run) =>
      keyIf(run.status === "denied" && !run.partOf, () => workKey(run.agent, run.spec.code.entry)),
    completedCode: (run) =>
      keyIf(run.status === "completed" && !run.sweep, () => codeHash(run.spec.code)),
    // What a schedule's run does depends on its time, which is in no hash.
    completedWork: (run) =>
      keyIf(run.status === "completed" && !run.occurrence, () => workKey(run.agent, run.hash)),
    unfinishedPart: (run) => (hasEnded(run.status) ? undefined : run.partOf),
    under: (run) => run.budget?.id,
    unfinishedUnder: (run) => (hasEnded(run.status) ? undefined : run.budget?.id),
    fileUnder: ({ budget, spec }) => budget && `${budget.id}/${spec.code.entry}`,
    keepsOutputs: (run) => keyIf(keepsOutputs(run), () => ""),
  },
  isHistory: (run) => hasEnded(run.status),
};

/** Whether it has ended, may have left something, and still has that. */
export function keepsOutputs({ status, startedAt, outputs, outputsRemovedAt }: Run): boolean {
  return hasEnded(status) && (startedAt ?? outputs) !== undefined && !outputsRemovedAt;
}

/** Counts from 1. */
export function attemptOf({ earlier }: Run): number {
  return (earlier?.attempts ?? 0) + 1;
}

/** What the cap leaves for this attempt. */
export function secondsAllowed({ capMinutes, earlier }: Run): number {
  return capMinutes * 60 - (earlier?.seconds ?? 0);
}

/** When the run's time is up. */
export function deadlineOf(run: Run): number {
  return (run.machineAskedAt ?? Infinity) + secondsAllowed(run) * SECOND;
}

/** When its code is told to stop. */
export function stopTimeOf(run: Run): number {
  return deadlineOf(run) - graceSeconds(run.capMinutes * 60) * SECOND;
}

export function mustStop({ stopRequested, closing }: Run): boolean {
  return Boolean(stopRequested || closing?.isForced);
}

export function secondsSinceAsked(run: Run, now: number): number {
  return Math.max(now - (run.machineAskedAt ?? Infinity), 0) / SECOND;
}

export function orderOf(tenant: string, run: Run): MachineOrder {
  const { hardware, releaseMinutes } = run.spec;
  const giveBackAt =
    (run.machineAskedAt ?? run.createdAt) + secondsAllowed(run) * SECOND + releaseMinutes * MINUTE;
  // An order never gets a second machine, so each attempt has its own.
  const id = run.earlier ? `${run.id}-${attemptOf(run)}` : run.id;
  return { tenant, id, hardware, giveBackAt };
}

export function mayStillBeBilled({ spec, machineAskedAt, isReleased }: Run): boolean {
  return isBilled(spec) && machineAskedAt !== undefined && !isReleased;
}

/** The hardware that the run got, or else what it would take. */
export function hardwareOf({ hardware, spec }: Pick<Run, "hardware" | "spec">): string {
  return hardware ?? spec.hardware.join(" or ");
}

/** For a title. The agent chose a file's name, so that is quoted. */
export function nameOf({ live, code, sweep }: Spec): string {
  if (sweep) return `a sweep of "${code.entry}"`;
  return live ? "a live runtime" : `"${code.entry}"`;
}

export type LogName = "stdout" | "stderr";

export function logBlobName(runId: string, log: LogName): string {
  return `${runId}.${log}`;
}

/** Nothing for a name that `logBlobName` did not give. */
export function runIdOfLog(name: string): string | undefined {
  return /^(run_[0-9a-f]{16})\.std(?:out|err)$/.exec(name)?.[1];
}
