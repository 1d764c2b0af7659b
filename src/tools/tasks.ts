import { z } from "zod";
import { isoTime } from "../base/clock.js";
import { formatBytes, plural } from "../base/format.js";
import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import { RUN_STATUSES } from "../runs/status.js";
import * as arg from "./arguments.js";
import { readPage, takeFitting } from "./paging.js";
import { defineTool } from "./tool.js";

export const uploadCode = defineTool({
  name: "upload_code",
  title: "Upload code",
  effect: "creates",
  description:
    "Store a Python script as a task and check its syntax. Nothing runs until run_calculation. " +
    "In the script, set the global `result` to return a value, and write files under the working directory to get them back. " +
    "Optional: `from colab_gate import progress, seconds_left`, then progress(done, total) or progress(0.5, 'message'). " +
    "An admin may read the code on a phone, and sees a diff when you reuse a filename.",
  input: {
    code: z.string().describe(`The script's text, up to ${formatBytes(LIMITS.codeBytes)}.`),
    filename: z.string().default("main.py").describe("Its name in tracebacks and approvals."),
    idempotency_key: arg.idempotencyKey,
  },
  async run({ code, filename }, call) {
    const { task, warnings } = await call.services.tasks.upload(call, {
      code,
      filename,
      key: call.key,
    });
    const shown = takeFitting(
      warnings.map((warning) => clip(warning, 300)),
      4000,
    );
    return {
      data: { task_id: task.id, filename: task.code.entry, warnings: shown },
      message: `Stored as ${task.id}. Call run_calculation with this task_id to run it.`,
    };
  },
});

export const listTasks = defineTool({
  name: "list_tasks",
  title: "List tasks",
  effect: "reads",
  description:
    "Your tasks, newest first, each with its latest run. Use it to find your work again.",
  input: {
    status_filter: z
      .enum(["pending", ...RUN_STATUSES])
      .optional()
      .describe(
        "A status or a group: pending (never run, held or queued), running, completed, failed (every other ending).",
      ),
    limit: arg.limit(10),
    cursor: arg.cursor,
  },
  async run(args, call) {
    const { items, next_cursor, more } = await readPage(
      args,
      (page) => call.services.tasks.list(call, args.status_filter, page),
      ({ id, code, latestRun, createdAt }) => ({
        task_id: id,
        filename: code.entry,
        status: latestRun?.status ?? "pending",
        run_id: latestRun?.id ?? null,
        created_at: isoTime(createdAt),
      }),
    );
    return {
      data: { tasks: items, next_cursor },
      message: `${plural(items.length, "task")}. get_results shows a run.${more}`,
    };
  },
});
