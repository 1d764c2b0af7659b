import { messageOf } from "../base/errors.js";
import type { Redact } from "../base/redact.js";
import { oneLine } from "../base/text.js";
import type { Channel } from "../notify/channel.js";
import type { Rates } from "../policy/rates.js";
import type { Backends } from "../runs/backends.js";
import type { Check, CheckUp, Trial } from "./actions.js";

export interface CheckParts {
  readonly backends: Backends;
  readonly rates: Rates;
  readonly channels: readonly Channel[];
  /** For each backend that is set up: what it found, or a rejection with the cause. */
  readonly probes: Readonly<Record<string, () => Promise<string>>>;
  readonly redact: Redact;
}

const ANSWER_SECONDS = 45;
const MAX_DETAIL_CHARS = 1000;
/** The cap includes the wait for the VM. */
const TRIAL_MINUTES = 5;

const NO_CHANNEL: Check = {
  part: "channels",
  outcome: "warning",
  detail:
    "None is set up, so no admin hears of a request or an ending. Set HITL_ADMIN_EMAIL and SMTP_HOST.",
};

export async function checkUp(parts: CheckParts): Promise<CheckUp> {
  const { channels, probes, redact } = parts;
  const [backendChecks, sandbox, channelChecks] = await Promise.all([
    Promise.all(Object.entries(probes).map(([name, probe]) => attempt(name, probe))),
    checkSandbox(parts),
    Promise.all(channels.map((channel) => attempt(channel.name, () => reach(channel)))),
  ]);
  const all = [...backendChecks, ...sandbox, ...(channels.length ? channelChecks : [NO_CHANNEL])];
  const hasColab = backendChecks.some(({ part, outcome }) => part === "colab" && outcome === "ok");
  return {
    checks: all.map((it) => ({ ...it, detail: oneLine(redact(it.detail), MAX_DETAIL_CHARS) })),
    trial: hasColab ? await cheapestTrial(parts) : undefined,
  };
}

async function reach(channel: Channel): Promise<string> {
  await channel.check();
  return `The service answers, for messages to ${channel.admins.join(", ")}. None was sent.`;
}

async function attempt(part: string, probe: () => Promise<string>): Promise<Check> {
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>((_resolve, reject) => {
    const message = `No answer in ${ANSWER_SECONDS} s. Check its address, and this computer's network.`;
    timer = setTimeout(() => reject(new Error(message)), ANSWER_SECONDS * 1000).unref();
  });
  try {
    return { part, outcome: "ok", detail: await Promise.race([probe(), silence]) };
  } catch (error) {
    return { part, outcome: "failed", detail: messageOf(error) };
  } finally {
    clearTimeout(timer);
  }
}

/** Nothing without Python, since the sandbox is tried by running it. */
async function checkSandbox({ backends }: CheckParts): Promise<Check[]> {
  const local = backends.named("local");
  if (await local.problem()) return [];
  if (await local.isSandboxed()) {
    return [{ part: "sandbox", outcome: "ok", detail: "Local runs are kept from your files." }];
  }
  const fix =
    process.platform === "linux"
      ? "For one, install bubblewrap, allow user namespaces, leave COLAB_GATE_LOCAL_SANDBOX unset and restart the server."
      : "There is one only on Linux, so read the code before you approve it.";
  return [{ part: "sandbox", outcome: "warning", detail: `Local runs have none. ${fix}` }];
}

async function cheapestTrial({ backends, rates }: CheckParts): Promise<Trial | undefined> {
  const colab = backends.named("colab");
  const [cheapest] = (await colab.hardware())
    .map((hardware) => ({
      hardware,
      units: rates.quote(colab.name, [hardware], colab.releaseMinutes, TRIAL_MINUTES).ceilingUnits,
    }))
    .sort((a, b) => a.units - b.units);
  return (
    cheapest && {
      backend: colab.name,
      hardware: cheapest.hardware,
      max_minutes: TRIAL_MINUTES,
      ceiling_units: cheapest.units,
      ceiling: rates.describe(cheapest.units),
    }
  );
}
