import { NOTEBOOK_NAME } from "../runs/live.js";
import { KERNELSPEC } from "../runs/uploads/notebook.js";
import type { RunOutputs } from "../runs/outputs.js";
import type { Ending, Run } from "../runs/run.js";
import type { Blobs } from "../store/blobs.js";
import type { Store } from "../store/store.js";
import { cellsOf, executions, latestExecution } from "./executions.js";

const REBUILT =
  "The machine's notebook could not be fetched. The one that is kept has every cell that was sent, without outputs; what they printed is in stdout.";
const NOT_REBUILT =
  "The machine's notebook could not be fetched, nor could one be stored in its place. The audit trail has every cell that was sent.";

export interface NotebookParts {
  readonly store: Store;
  readonly blobs: Blobs;
  readonly outputs: RunOutputs;
}

/** Where a runtime's machine is gone with its notebook, one is made from the stored cells. */
export async function withNotebook(
  parts: NotebookParts,
  tenant: string,
  run: Run,
  ending: Ending,
): Promise<Ending> {
  const { store, blobs, outputs } = parts;
  try {
    if (!(await latestExecution(store.reader(tenant), run.id))) return ending;
    const files = await outputs.files(tenant, { ...run, outputs: ending.outputs });
    if (files.some(({ name }) => name === NOTEBOOK_NAME)) return ending;
    const notebook = await blobs.put(tenant, notebookOf(parts, tenant, run));
    const all = [...files, { name: NOTEBOOK_NAME, ...notebook }];
    const fileList = await blobs.put(tenant, JSON.stringify(all));
    const warnings = [REBUILT, ...(ending.outputs?.warnings ?? [])];
    return { ...ending, outputs: { ...ending.outputs, fileList, warnings } };
  } catch {
    // The ending must be told, also on a full disk. A stored list of files may have the notebook.
    if (ending.outputs?.fileList) return ending;
    const warnings = [NOT_REBUILT, ...(ending.outputs?.warnings ?? [])];
    return { ...ending, outputs: { ...ending.outputs, warnings } };
  }
}

/** A call's cells at a time, since together they can be large. */
async function* notebookOf(
  { store, blobs }: NotebookParts,
  tenant: string,
  run: Run,
): AsyncIterable<Buffer> {
  const metadata = JSON.stringify({ kernelspec: KERNELSPEC });
  yield Buffer.from(`{"nbformat":4,"nbformat_minor":5,"metadata":${metadata},"cells":[`);
  let count = 0;
  const where = ["runtime", run.id] as const;
  for (const execution of await store.reader(tenant).list(executions, { where })) {
    for (const { kind, source } of await cellsOf(blobs, tenant, execution)) {
      const cell = { cell_type: kind, id: `cell-${++count}`, metadata: {}, source };
      const unrun = kind === "code" && { execution_count: null, outputs: [] };
      yield Buffer.from(`${count > 1 ? "," : ""}\n${JSON.stringify({ ...cell, ...unrun })}`);
    }
  }
  yield Buffer.from("\n]}\n");
}
