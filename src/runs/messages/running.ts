// What admins are told of a run that has not ended.
import { formatMinutes, formatSeconds } from "../../base/format.js";
import { lastLines } from "../../base/text.js";
import { isBilled } from "../../base/units.js";
import { type Block, facts, type Message, paragraph, quoted } from "../../notify/message.js";
import type { Addressee } from "../../notify/people.js";
import { mustGet } from "../../store/store.js";
import { describeCheckpoint } from "../checkpoints.js";
import { tailOf } from "../outputs.js";
import { hardwareOf, nameOf, runs } from "../run.js";
import type { Job } from "../run-folder.js";
import { hasEnded } from "../status.js";
import type { AlertParts } from "./ending.js";

const STDOUT_TAIL = { bytes: 2000, lines: 5 };

/** The composer of `STARTED_TOPIC`. Once the run has ended, only a message that was sent changes. */
export async function composeStart(
  { store, rates }: AlertParts,
  tenant: string,
  runId: string,
  to: Addressee,
  evenIfEnded = false,
): Promise<Message | undefined> {
  const run = await mustGet(store.reader(tenant), runs, runId);
  const isOver = hasEnded(run.status);
  if (isOver && !evenIfEnded) return undefined;
  return {
    title: `Started: ${nameOf(run.spec)}`,
    tone: "neutral",
    thread: run.id,
    concerns: run.id,
    blocks: [
      facts({
        Hardware: `${hardwareOf(run)} on ${run.spec.backend}`,
        Runs: run.sweep?.size.toString(),
        [run.sweep ? "Each run's cap" : "Time cap"]: formatMinutes(run.capMinutes),
        "Costs at most": rates.describe(run.quote.ceilingUnits),
        "Approved by": run.decidedBy ?? "Nobody: it is cheap enough to need no approval",
      }),
      ...(isOver ? [paragraph("It has ended since.")] : waysToStop(run.id, to)),
    ],
  };
}

/** The composer of `STALLED_TOPIC`. */
export async function composeStall(
  { store, outputs, rates, stall }: AlertParts & { readonly stall: Job["stall"] },
  tenant: string,
  runId: string,
  to: Addressee,
): Promise<Message | undefined> {
  const run = await mustGet(store.reader(tenant), runs, runId);
  if (run.stalledAt === undefined) return undefined;
  const quiet = stall ? ` for ${formatSeconds(stall.seconds)}` : "";
  const next = stall?.stop_seconds
    ? `Unless it stirs, it is stopped after ${formatSeconds(stall.stop_seconds)} more.`
    : "It goes on until its cap.";
  const stdout = await outputs.log(tenant, run, "stdout");
  const tail = lastLines(await tailOf(stdout, STDOUT_TAIL.bytes), STDOUT_TAIL.lines);
  return {
    title: `Stalled: ${nameOf(run.spec)}`,
    tone: "bad",
    thread: run.id,
    concerns: run.id,
    blocks: [
      paragraph(`It has had no output, and used no CPU or GPU,${quiet}. ${next}`),
      facts({
        Hardware: `${hardwareOf(run)} on ${run.spec.backend}`,
        "Costs at most": rates.describe(run.quote.ceilingUnits),
        Checkpoint: describeCheckpoint(run),
        Run: run.id,
      }),
      ...waysToStop(run.id, to),
      ...quoted("The end of stdout", tail, "code", "stdout.txt"),
    ],
  };
}

export const NO_BUCKET =
  "Its code has ended, but the server's S3 bucket does not take its outputs. " +
  "It finishes once it does; cancel_run drops them.";

/** The composer of `STUCK_TOPIC`. */
export async function composeStuck(
  { store }: AlertParts,
  tenant: string,
  runId: string,
): Promise<Message | undefined> {
  const run = await mustGet(store.reader(tenant), runs, runId);
  if (hasEnded(run.status)) return undefined;
  const [title, remedy] =
    run.delay === NO_BUCKET
      ? ["S3 does not take", "mend what `colab-gate doctor` finds"]
      : ["No room for", "make room on the server's disk"];
  const outlook = isBilled(run.spec)
    ? `Its machine is kept and billed meanwhile, until its cap at the latest, or for five minutes if the run completed and only its checkpoint is left. Before then, ${remedy}`
    : `Nothing is lost: ${remedy}`;
  return {
    title: `${title} the outputs of ${nameOf(run.spec)}`,
    tone: "bad",
    thread: run.id,
    blocks: [
      paragraph(
        `The code of ${run.id} has ended, but the server cannot store what it left. ${outlook}, and the run finishes by itself. Cancelling the run drops what does not fit.`,
      ),
    ],
  };
}

function waysToStop(runId: string, to: Addressee): Block[] {
  if (!to.canReply)
    return [paragraph(`To stop it now, run on the server: colab-gate cancel ${runId}`)];
  const command = `stop ${runId}`;
  const typed = to.isPersonal
    ? 'To stop it now, reply to this mail with "stop", on the first line.'
    : `Or write: ${to.commandPrefix}${command}`;
  return [
    { type: "buttons", buttons: [{ label: "Stop", command, style: "danger" }] },
    paragraph(typed),
  ];
}
