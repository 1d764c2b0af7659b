import type { Caller } from "../base/caller.js";
import { GateError, notFound } from "../base/errors.js";
import { formatBytes } from "../base/format.js";
import { derivedId } from "../base/ids.js";
import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import { appendEvent } from "../events/events.js";
import type { Blobs } from "../store/blobs.js";
import { createOnce, type IdempotencyKey } from "../store/idempotency.js";
import type { Query, Reader, Store } from "../store/store.js";
import type { CodeChecker, SyntaxProblem } from "./backend.js";
import { checkedFilename } from "./filename.js";
import { type RunStatus, STATUS_GROUPS, type StatusGroup } from "./status.js";
import { type Code, codeHash, type Task, tasks } from "./task.js";

export interface Upload {
  readonly filename: string;
  readonly code: string;
  readonly key: IdempotencyKey | undefined;
}

/** Stores code. The same code from the same agent is the same task. */
export class Tasks {
  constructor(
    private readonly store: Store,
    private readonly blobs: Blobs,
    private readonly checkCode: CodeChecker,
  ) {}

  async upload(
    { tenant, agent }: Caller,
    upload: Upload,
  ): Promise<{ task: Task; warnings: readonly string[] }> {
    const entry = checkedFilename(upload.filename);
    const source = checkedScript(entry, upload.code);
    const { error, warnings, parameters } = await this.checkCode(entry, source);
    if (error) throw syntaxError(entry, error);

    const blob = await this.blobs.put(tenant, source);
    const code: Code = { entry, files: [{ name: entry, ...blob }] };
    const task = await this.store.transaction(tenant, async (tx) => {
      const taskId = await createOnce(tx, upload.key, async () => {
        const hash = codeHash(code);
        const id = derivedId("task", agent.id, hash);
        if (await tx.get(tasks, id)) return id;
        await tx.put(tasks, { id, agentId: agent.id, code, parameters, createdAt: tx.now });
        await appendEvent(tx, "task.uploaded", undefined, { task_id: id, filename: entry, hash });
        return id;
      });
      return findTask(tx, taskId);
    });
    return { task, warnings };
  }

  get(tenant: string, id: string): Promise<Task> {
    return findTask(this.store.reader(tenant), id);
  }

  /** Newest first. A name that is both a status and a group means the group. */
  list(
    { tenant, agent }: Caller,
    filter: RunStatus | StatusGroup | undefined,
    page: Query<never>,
  ): Promise<Task[]> {
    const index = STATUS_GROUPS.some((group) => group === filter) ? "group" : "status";
    const where = filter
      ? ([index, `${agent.id}/${filter}`] as const)
      : (["agent", agent.id] as const);
    return this.store.reader(tenant).list(tasks, { ...page, where, newestFirst: true });
  }
}

export async function findTask(reader: Reader, id: string): Promise<Task> {
  const task = await reader.get(tasks, id);
  if (!task) throw notFound("task", id, "list_tasks, or make one with upload_code");
  return task;
}

function checkedScript(filename: string, code: string): string {
  const bytes = Buffer.byteLength(code);
  if (bytes > LIMITS.codeBytes) {
    throw new GateError(
      "limit_exceeded",
      `The code is ${formatBytes(bytes)}; the limit is ${formatBytes(LIMITS.codeBytes)}. Have it download its data rather than embed it.`,
    );
  }
  if (/\.ipynb$/i.test(filename)) {
    throw new GateError(
      "invalid_arguments",
      "This server runs scripts, not notebooks. Upload the notebook's code as a .py file.",
    );
  }
  // Python reads every kind of line end as \n, so this changes nothing but what an admin sees.
  // The round trip through UTF-8 drops a byte-order mark and mends half a surrogate pair.
  const source = new TextDecoder().decode(Buffer.from(code)).replace(/\r\n?/g, "\n");
  if (source.trim()) return source;
  throw new GateError("invalid_arguments", "code is empty. Pass the text of a Python script.");
}

function syntaxError(filename: string, { message, line, column, text }: SyntaxProblem): GateError {
  return new GateError(
    "syntax_error",
    `${filename}, line ${line}, column ${column}: ${clip(message, 300)}. Nothing was stored; mend it and call upload_code again.`,
    { line, column, text: clip(text, 300) },
  );
}
