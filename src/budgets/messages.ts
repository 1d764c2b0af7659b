// What admins read of a night's budget: its request, and its one summary.
import { capOf, type Request, unitsOf } from "../approvals/requests.js";
import { describeAgent } from "../base/caller.js";
import type { Clock } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { formatMinutes, formatSeconds, formatTime, formatUnits, plural } from "../base/format.js";
import { lastLines, oneLine } from "../base/text.js";
import { type Block, facts, type Message, paragraph, quoted } from "../notify/message.js";
import type { Ledger } from "../policy/ledger.js";
import { budgets, describeBudget, type PolicySettings } from "../policy/policy.js";
import type { Rates } from "../policy/rates.js";
import type { Backends } from "../runs/backends.js";
import { firstImages } from "../runs/images.js";
import { describeResult, howToResume } from "../runs/messages/ending.js";
import type { NightBudget } from "../runs/night-budget.js";
import type { RunOutputs } from "../runs/outputs.js";
import { hardwareOf, nameOf, type Run, runs } from "../runs/run.js";
import { describeCounts } from "../runs/sweep.js";
import { isStorageFailure } from "../store/errors.js";
import type { Store } from "../store/store.js";
import { backendsOf } from "./machines.js";
import { findBudget } from "./night-budgets.js";

const RUNS_LISTED = 200;
const RUNS_SEARCHED_FOR_A_PLOT = 20;

interface BudgetMessageParts {
  readonly store: Store;
  readonly clock: Clock;
  readonly backends: Backends;
  readonly ledger: Ledger;
  readonly outputs: RunOutputs;
  readonly policy: PolicySettings;
  readonly rates: Rates;
  readonly timeZone: string | undefined;
}

export async function describeBudgetRequest(
  { store, clock, backends, ledger, policy, rates }: BudgetMessageParts,
  tenant: string,
  request: Request,
): Promise<Block[]> {
  const reader = store.reader(tenant);
  const { id, machines, secrets, agent } = await findBudget(reader, request.subject.id);
  const units = unitsOf(request) ?? 0;
  const used = backendsOf(backends, machines);
  const buys = (machine: string): string => {
    const [backend = "", hardware = ""] = machine.split("/");
    const { unitsPerHour } = rates.rate(backend, hardware);
    const minutes = (60 * units) / unitsPerHour;
    const time = unitsPerHour
      ? `enough for about ${formatMinutes(Math.round(minutes) || minutes)}`
      : "free";
    return `${hardware} on ${backend} (${time})`;
  };
  const hard = budgets(policy, await ledger.spending(reader, clock.now(), agent.key));
  return [
    paragraph(request.why),
    ...(await Promise.all(
      used.map(async (it) => paragraph(`On ${it.name}: ${await it.describe()}`)),
    )),
    facts({
      "Costs at most": rates.describe(units),
      Lasts: `${formatMinutes(capOf(request) ?? 0)} from the approval. What runs by then goes on to its cap`,
      Hardware: machines.map(buys).join(", "),
      Secrets: secrets.length ? `${secrets.join(", ")}. Its code can send them anywhere` : "None",
      Code: "Not known in advance. Each change goes into the audit trail",
      Alerts: "One summary when it ends, in place of one for each run",
      "Budget left": hard.map(describeBudget).join("; ") || "No hard budget is set",
      "To end it early": `Where replies are heard, answer its message with "stop". On the server, run: colab-gate cancel ${id}`,
      "Asked by": describeAgent(agent),
    }),
    ...quoted("The agent's reason", request.reason, "prose", "reason.txt"),
    ...quoted("The agent's folder", agent.folder, "code", "folder.txt"),
  ];
}

/** The composer of `SUMMARY_TOPIC`. */
export async function composeSummary(
  { store, outputs, rates, timeZone }: BudgetMessageParts,
  tenant: string,
  id: string,
): Promise<Message> {
  const reader = store.reader(tenant);
  const budget = await findBudget(reader, id);
  const listed = await reader.list(runs, { where: ["under", id] });
  const all = listed.filter(({ sweep }) => !sweep);
  const completed = all.filter(({ status }) => status === "completed");
  // A look around on a live runtime does not make up for a run that was cut short.
  const last = all.findLast(({ spec }) => !spec.live) ?? all.at(-1);
  const spent = budget.spentUnits ?? 0;
  const wentWell = last === undefined || last.status === "completed";
  // Whatever became of the stored outputs, the ending itself is told.
  const shown = await describeBest(outputs, tenant, all, completed).catch((error: unknown) =>
    isStorageFailure(error)
      ? quoted("The results cannot be shown", messageOf(error), "prose", "outputs.txt")
      : [],
  );
  const lines = all.slice(-RUNS_LISTED).map(lineOf);
  if (all.length > lines.length) lines.unshift(`…${all.length - lines.length} earlier runs`);
  return {
    title: `Summary of a budget: ${plural(all.length, "run")}, ${formatUnits(spent)} of ${budget.units}`,
    tone: budget.status === "revoked" || !last ? "neutral" : wentWell ? "good" : "bad",
    thread: id,
    blocks: [
      facts({
        Runs: describeCounts(all) || "None",
        Cost: `${rates.describe(spent)} (an estimate), of ${rates.describe(budget.units)}`,
        Ended: `${describeEnd(budget)}, on ${formatTime(budget.endedAt ?? 0, timeZone)}`,
        "Approved by": budget.decidedBy,
        "To go on": last && howToResume(last),
        Budget: id,
      }),
      ...shown,
      ...quoted("The runs", lines.join("\n"), "code", "runs.txt"),
    ],
  };
}

function describeEnd({ status, revokedBy }: NightBudget): string {
  if (status === "revoked") return `${revokedBy} revoked it`;
  return status === "returned" ? "The agent gave the rest back" : "Its hours were over";
}

function lineOf(run: Run): string {
  const { id, status, usage, error, earlier } = run;
  const restarts = earlier ? `, ${plural(earlier.attempts, "restart")}` : "";
  const cost = `${formatSeconds(usage?.seconds ?? 0)} on ${hardwareOf(run)}${restarts}, ${formatUnits(usage?.units ?? 0)}`;
  const cause = error ? `\n  ${oneLine(lastLines(error, 1), 160)}` : "";
  return `${status}: ${nameOf(run.spec)}, ${cost} (${id})${cause}`;
}

/** An agent works towards its goal, so the latest that completed is taken for the best. */
async function describeBest(
  outputs: RunOutputs,
  tenant: string,
  all: readonly Run[],
  completed: readonly Run[],
): Promise<Block[]> {
  const best = completed.findLast((run) => run.outputs?.result);
  const result = best ? await describeResult(outputs, tenant, best, "The last result") : [];
  const others = all.filter(({ status }) => status !== "completed");
  for (const run of [...others, ...completed].slice(-RUNS_SEARCHED_FOR_A_PLOT).reverse()) {
    const [image] = await firstImages(outputs, tenant, await outputs.files(tenant, run));
    if (image) return [...result, { type: "picture", label: `A plot of ${run.id}`, ...image }];
  }
  return result;
}
