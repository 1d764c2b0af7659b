import { posix } from "node:path";
import { formatBytes, formatTime } from "../base/format.js";
import { oneLine } from "../base/text.js";
import type { Recipient } from "../notify/channel.js";
import { type Message, paragraph } from "../notify/message.js";
import type { People } from "../notify/people.js";
import { heading, omission, type ReportPart } from "../notify/report.js";
import { ReportDraft } from "../notify/reports/draft.js";
import { addNotebook, printed } from "../notify/reports/from-notebook.js";
import { imageOf } from "../runs/images.js";
import { isNotebook } from "../runs/uploads/notebook.js";
import { type Content, headOf, type RunOutputs, tailOf } from "../runs/outputs.js";
import { type Run, runs } from "../runs/run.js";
import { unlessOutage } from "../store/errors.js";
import { mustGet, type Store } from "../store/store.js";

/** A larger one would hold the server up while it is parsed. */
const NOTEBOOK_BYTES = 16 * 1024 * 1024;
/** More than a report shows of a result or of stdout. */
const TEXT_BYTES = 64 * 1024;
const NAME_CHARS = 80;
const REPORTS_IN_A_MAIL = 20;
const UNCHECKED = paragraph(
  "An AI agent's code wrote this, unchecked. There is nothing to approve.",
);
const IMAGE_NAME = /\.(png|jpe?g|gif|webp|svg)$/i;
/** The runner's copy of an image that a cell showed. */
const CELL_IMAGE = /^plots\/cell-\d+-\d+\./;

interface ReportParts {
  readonly store: Store;
  readonly outputs: RunOutputs;
  readonly people: People;
  readonly timeZone: string | undefined;
}

/**
 * What completed runs showed, without their code, for one of a schedule's `report_to`. There are
 * several when they were over the hourly limit.
 */
export async function composeReports(
  parts: ReportParts,
  tenant: string,
  runIds: readonly string[],
  to: Recipient,
): Promise<Message | undefined> {
  // An admin may have taken the address off the list since the schedule was made.
  if (parts.people.allowedFor(to.address).length === 0) return undefined;
  const reader = parts.store.reader(tenant);
  const all = inOrderOfWorth(await Promise.all(runIds.map((id) => mustGet(reader, runs, id))));
  const [first] = all;
  if (!first) return undefined;
  const message = { tone: "neutral", thread: `report-${first.id}` } as const;
  if (all.length === 1) {
    return {
      ...message,
      title: `Report for ${labelOf(parts, first)}`,
      blocks: [UNCHECKED],
      report: await wholeReport(parts, tenant, first),
    };
  }

  const draft = new ReportDraft();
  const leftOut: Run[] = [];
  for (const [place, run] of all.entries()) {
    const title = heading(`Report for ${labelOf(parts, run)}`, 1);
    const isShown =
      place < REPORTS_IN_A_MAIL &&
      (await draft.addWhole([title, ...(await wholeReport(parts, tenant, run))]));
    if (!isShown) leftOut.push(run);
  }
  return {
    ...message,
    title: `${all.length} reports, the latest for ${labelOf(parts, first)}`,
    blocks: [UNCHECKED, paragraph("They come together, since too many were due within an hour.")],
    report: [...noRoomFor(leftOut), ...draft.finish()],
  };
}

/** The latest of each schedule come first, so that a frequent one cannot crowd out a nightly one. */
function inOrderOfWorth(found: readonly Run[]): Run[] {
  const byTime = found.toSorted((a, b) => timeOf(b) - timeOf(a));
  const latest = new Map(byTime.toReversed().map((run) => [run.occurrence?.timerId, run]));
  const isLatest = (run: Run): boolean => latest.get(run.occurrence?.timerId) === run;
  return [...byTime.filter(isLatest), ...byTime.filter((run) => !isLatest(run))];
}

function noRoomFor(leftOut: readonly Run[]): ReportPart[] {
  if (leftOut.length === 0) return [];
  const named = leftOut.slice(0, REPORTS_IN_A_MAIL).map(({ id }) => id);
  const others = leftOut.length > named.length ? " and others" : "";
  return [
    omission(
      `This mail has no room for ${leftOut.length} of them. Whoever set up the schedule can get their outputs: ${named.join(", ")}${others}.`,
    ),
  ];
}

function timeOf({ occurrence, createdAt }: Run): number {
  return occurrence?.dueAt ?? createdAt;
}

function labelOf({ timeZone }: ReportParts, run: Run): string {
  const time = formatTime(timeOf(run), run.occurrence?.timeZone ?? timeZone);
  return `${time}: ${inQuotes(run.occurrence?.name || run.spec.code.entry)}`;
}

async function wholeReport(
  { outputs }: ReportParts,
  tenant: string,
  run: Run,
): Promise<ReportPart[]> {
  // Even if its outputs are lost, the readers learn that the run took place.
  const report = await reportOf(outputs, tenant, run).catch(
    unlessOutage([omission("What the run left could not be read from the server's store.")]),
  );
  const schedule = run.occurrence ? ` of the schedule ${run.occurrence.timerId}` : "";
  return [
    ...report,
    omission(`From ${run.id}${schedule}. To stop these reports, ask whoever set it up.`),
  ];
}

/** An agent's words, which cannot close the quotation and go on as ours. */
function inQuotes(name: string): string {
  return `"${oneLine(name, NAME_CHARS).replace(/\p{Quotation_Mark}/gu, "'")}"`;
}

async function reportOf(outputs: RunOutputs, tenant: string, run: Run): Promise<ReportPart[]> {
  const draft = new ReportDraft();
  const files = await outputs.files(tenant, run);
  const { entry } = run.spec.code;
  const executed = `${posix.basename(entry, ".ipynb")}.executed.ipynb`;
  const notebook = isNotebook(entry) ? files.find(({ name }) => name === executed) : undefined;
  if (notebook && notebook.bytes <= NOTEBOOK_BYTES) {
    await addNotebook(draft, await headOf(outputs.blob(tenant, notebook), notebook.bytes));
  }
  const hasCells = !draft.isEmpty;
  if (!hasCells) {
    if (isNotebook(entry) && (!notebook || notebook.bytes > NOTEBOOK_BYTES)) {
      const cause = notebook ? `is over ${formatBytes(NOTEBOOK_BYTES)}` : "was not kept";
      await draft.add([omission(`The notebook ${cause}, so its text and tables are left out.`)]);
    }
    await draft.add(await resultParts(outputs.result(tenant, run)));
    await draft.add(await stdoutParts(await outputs.log(tenant, run, "stdout")));
  }
  const images = files.filter(
    ({ name }) => IMAGE_NAME.test(name) && !(hasCells && CELL_IMAGE.test(name)),
  );
  // A notebook that shows its plots often saves them too, and they would come twice.
  for (const file of draft.hasImages ? [] : images) {
    await draft.addImage(file.bytes, () => imageOf(outputs, tenant, file));
  }
  return draft.isEmpty ? [omission("The run completed, and showed nothing.")] : draft.finish();
}

async function resultParts(result: Content | undefined): Promise<ReportPart[]> {
  if (!result) return [];
  if (result.bytes > TEXT_BYTES) {
    return [omission(`The result is left out: it has ${formatBytes(result.bytes)}.`)];
  }
  const value: unknown = JSON.parse(await headOf(result, TEXT_BYTES));
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return [heading("Result"), printed(text)];
}

async function stdoutParts(log: Content): Promise<ReportPart[]> {
  const title = heading("Printed");
  if (log.bytes <= TEXT_BYTES) {
    const whole = printed(await headOf(log, TEXT_BYTES));
    return whole.text.trim() ? [title, whole] : [];
  }
  const cut = omission(`Only the end of ${formatBytes(log.bytes)} of text is shown.`);
  return [title, cut, printed(await tailOf(log, TEXT_BYTES / 16))];
}
