import type { Readable } from "node:stream";

/** Names one machine. It is stored before the machine is asked for, so a crash cannot orphan it. */
export interface MachineOrder {
  readonly id: string;
  readonly hardware: string;
}

/** A place to run code. Every call is safe to repeat, also from another server process. */
export interface Backend {
  readonly name: string;
  /** What an admin should know before letting code run here, in one sentence. */
  describe(): Promise<string>;
  /** Why no run can start here, with the way to mend it. */
  problem(): Promise<string | undefined>;
  /** Whether code is kept from the server's own files. An approval is bound to it. */
  isSandboxed(): Promise<boolean>;
  hardware(): Promise<readonly string[]>;
  /** The most memory that a run may use, where the machine does not bound it by itself. */
  readonly memoryBytes: number | undefined;
  /** Takes the ordered machine, or finds it again. A `GateError` means that trying again is futile. */
  acquire(order: MachineOrder): Promise<Machine>;
  /** Ends whatever still runs on the machine and gives it back, with its folder. */
  release(order: MachineOrder): Promise<void>;
}

/** One run folder and the runner that works in it. Paths are relative to the folder, with `/`. */
export interface Machine {
  /** Writes a whole file or, when `content` fails, none of it. */
  put(path: string, content: Readable): Promise<void>;
  /**
   * Starts the runner, detached, and resolves once the folder is claimed. A second start runs
   * nothing. A `GateError` means that the runner cannot start on this machine.
   */
  start(): Promise<void>;
  /** The file from `offset` on, or `undefined` when it is not a regular file inside the folder. */
  read(path: string, offset?: number): Promise<Readable | undefined>;
  /** Where a file that `read` has found is, if the folder is on this computer. */
  localPath?(path: string): string;
  /** Whether the runner that claimed the folder is still alive. */
  isRunning(): Promise<boolean>;
  /** Resolves when the folder is worth another look, or when `signal` aborts. */
  nextChange(signal: AbortSignal): Promise<void>;
  /** Resolves once nothing runs any more, by force if the runner does not oblige. */
  stop(): Promise<void>;
}

export interface SyntaxProblem {
  readonly message: string;
  /** Both count from 1. */
  readonly line: number;
  readonly column: number;
  readonly text: string;
}

export interface CodeReport {
  readonly error?: SyntaxProblem;
  readonly warnings: readonly string[];
  /** The globals that a parameter has an effect on. Absent when that cannot be told. */
  readonly parameters?: readonly string[];
}

/** Parses a script without running any of it. */
export type CodeChecker = (filename: string, code: string) => Promise<CodeReport>;
