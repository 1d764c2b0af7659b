import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { LocalBackend } from "../src/backends/local/backend.js";
import { locatePython } from "../src/backends/local/python.js";
import type { Backend } from "../src/runs/backend.js";
import { exitSchema, FOLDER, FOLDER_VERSION, type Job } from "../src/runs/run-folder.js";
import { medians, reportRatio, timed } from "./measure.js";

const run = promisify(execFile);

const NOTEBOOK = JSON.stringify({
  nbformat: 4,
  nbformat_minor: 5,
  metadata: { kernelspec: { name: "python3", display_name: "Python 3", language: "python" } },
  cells: Array.from({ length: 50 }, (_, index) => ({
    cell_type: "code",
    id: `cell-${index}`,
    metadata: {},
    source: `total = sum(range(${index} * 1000))\nprint("cell", ${index})\ntotal`,
    execution_count: null,
    outputs: [],
  })),
});

const JOB: Job = {
  version: FOLDER_VERSION,
  entry: "cells.ipynb",
  params: {},
  args: [],
  requirements: [],
  seconds: 120,
  limits: {
    memory_bytes: 2 ** 31,
    log_bytes: 2 ** 20,
    result_bytes: 2 ** 16,
    output_files: 100,
    output_bytes: 2 ** 30,
  },
};

/** A 50-cell notebook from taking a local machine to releasing it, beside papermill's command. */
export async function againstPapermill(): Promise<void> {
  const python = locatePython(process.env.COLAB_GATE_PYTHON, process.env);
  const { executable } = await python();
  if (!(await run(executable, ["-c", "import papermill, ipykernel"]).catch(() => false))) {
    console.log(`Not measured: ${executable} needs papermill and ipykernel.`);
    return;
  }
  const root = await mkdtemp(path.join(os.tmpdir(), "colab-gate-bench-"));
  try {
    const backend = new LocalBackend({
      folder: path.join(root, "runs"),
      packages: path.join(root, "packages"),
      python,
      hardware: ["cpu"],
      memoryBytes: 2 ** 31,
      sandbox: "auto",
      hiddenPaths: [],
      environment: process.env,
    });
    await writeFile(path.join(root, JOB.entry), NOTEBOOK);
    const papermill = () =>
      run(executable, ["-m", "papermill", JOB.entry, "out.ipynb"], { cwd: root });
    const ours = () => runThrough(backend);
    reportRatio("a 50-cell notebook", await medians(7, timed(papermill), timed(ours)), "ms", 1);
    console.log(await backend.describe());
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}

async function runThrough(backend: Backend): Promise<void> {
  const order = { tenant: "default", id: "bench", hardware: ["cpu"], giveBackAt: Infinity };
  const machine = await backend.acquire(order);
  try {
    await machine.put(`${FOLDER.work}/${JOB.entry}`, Readable.from([Buffer.from(NOTEBOOK)]));
    await machine.put(FOLDER.job, Readable.from([Buffer.from(JSON.stringify(JOB))]));
    await machine.start();
    for (;;) {
      const wasRunning = await machine.isRunning();
      const exit = await machine.read(FOLDER.exit);
      if (exit) {
        const { error } = exitSchema.parse(await json(exit));
        if (error) throw new Error(error);
        return;
      }
      if (!wasRunning) throw new Error("The run was lost.");
      await machine.nextChange(AbortSignal.timeout(1000));
    }
  } finally {
    await backend.release(order);
  }
}
