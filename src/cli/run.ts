import { UsageError } from "../base/errors.js";
import { hasEnded } from "../runs/status.js";
import type { RunPosition } from "../runs/run-files.js";
import { AgentClient, runPath } from "./agent-client.js";
import type { Context, ListingOptions } from "./context.js";
import { describeEnding, type State } from "./ending.js";
import { follow } from "./follow.js";
import { ignoredSettings } from "./ignored-settings.js";
import { onInterruption } from "./interruption.js";
import { taskNamed } from "./named-task.js";
import { OutageError, pastOutage } from "./outage.js";
import { print, printJson, warn } from "./output.js";
import { readParams, readSweep } from "./params.js";
import {
  describeHold,
  describeSubmitted,
  howToFollow,
  submit,
  type Submitted,
} from "./submission.js";
import { withAllParts } from "./sweep.js";
import { readUpload } from "./upload.js";

interface RunOptions extends ListingOptions {
  readonly param?: readonly string[];
  readonly hardware?: readonly string[];
  readonly highMemory?: boolean;
  readonly maxMinutes?: number;
  readonly backend?: string;
  readonly reason?: string;
  readonly entry?: string;
  readonly requirements?: string;
  readonly file?: readonly string[];
  readonly input?: readonly string[];
  readonly secret?: readonly string[];
  readonly outputTo?: string;
  readonly sweep?: readonly string[];
  readonly reuse?: boolean;
  readonly resumeFrom?: string;
  readonly maxRestarts?: number;
  readonly detach?: boolean;
}

export async function run(
  context: Context,
  path: string,
  args: readonly string[],
  options: RunOptions,
): Promise<void> {
  // Also for a reader that closes the pipe: nothing but a completed run is a success.
  process.exitCode = 1;
  const execution_params = readParams(options.param ?? [], warn);
  const inputs = options.input?.map(readInput);
  const sweep = options.sweep && readSweep(options.sweep, warn);
  const upload = taskNamed(path, options) ?? (await readUpload(path, options, context.home.path));
  const client = await AgentClient.starting(context);
  const ignored = ignoredSettings(context);
  if (ignored) warn(ignored);

  let parting = "Interrupted. `colab-gate runs` shows whether the run was made.";
  onInterruption(() => warn(parting));
  const { data: submitted } = await submit(client, upload, {
    execution_params,
    args,
    inputs,
    sweep,
    reuse_result: options.reuse,
    resume_from: options.resumeFrom,
    max_restarts: options.maxRestarts,
    secrets: options.secret,
    output_to: options.outputTo,
    hardware: options.hardware,
    high_memory: options.highMemory,
    max_minutes: options.maxMinutes,
    backend: options.backend,
    reason: options.reason,
  });
  const id = submitted.run_id;
  parting = `The run goes on. ${howToFollow(submitted)}`;
  if (submitted.is_repeat) warn("The same run was already asked for:");
  if (submitted.reused) warn("An earlier run's result is reused, at no cost:");
  await announce(client, submitted);

  if (options.detach && !hasEnded(submitted.status)) {
    warn(howToFollow(submitted));
    process.exitCode = 0;
    return options.json ? printJson(submitted) : print(id);
  }
  await follow(client, id, { logs: !options.json, progress: true });
  const { data } = await pastOutage(() => client.call<State>("get_results", { run_id: id }));
  const state = await withAllParts(client, id, data);
  process.exitCode = state.status === "completed" ? 0 : 1;
  if (options.json) return printJson(state);
  const hasJustBeenShown = state.error && state.stderr?.includes(state.error.trim());
  print(describeEnding(id, hasJustBeenShown ? { ...state, error: null } : state));
}

async function announce(client: AgentClient, submitted: Submitted): Promise<void> {
  warn(describeSubmitted(submitted));
  const { caution } = await client
    .get<RunPosition>(runPath(submitted.run_id))
    .catch((error: unknown) => {
      // The run is made, and `--detach` must still give its id and return.
      if (error instanceof OutageError) return { caution: error.message };
      throw error;
    });
  if (caution) warn(caution);
  if (submitted.status === "awaiting_approval") warn(describeHold(submitted));
  if (submitted.status === "denied") warn("This run was denied, which stands for an hour.");
}

function readInput(typed: string): object {
  const [, drive, as] = /^drive:(.+?)(?:=([^=]+))?$/i.exec(typed) ?? [];
  if (drive) return { drive, as };
  const [, run_id, file, name] = /^(run_\w+):(.+?)(?:=([^=]+))?$/.exec(typed) ?? [];
  if (run_id) return { run_id, file, as: name };
  throw new UsageError("--input takes RUN:FILE or drive:PATH, with =NAME to give it another name.");
}
