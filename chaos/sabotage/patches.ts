// Ways to break each promise, as changes to the source from which a copy of the package is built.

export interface Edit {
  readonly file: string;
  readonly find: string;
  readonly put: string;
}

export interface Patch extends Edit {
  readonly name: string;
  readonly promise: number;
  /** Those that show it, where the basic ones do not. */
  readonly stories?: readonly string[];
  /** For stories in which the server is rightly quiet for longer than usual. */
  readonly patienceSeconds?: number;
  /** For stories that need a longer storm. */
  readonly killsPerEpoch?: number;
  /** Where a second guard would catch it. */
  readonly also?: Edit;
}

export const PATCHES: readonly Patch[] = [
  {
    name: "silence-approves",
    promise: 1,
    file: "src/approvals/approvals.ts",
    find: 'status: "expired" }, "request.expired"',
    put: 'status: "approved" }, "request.decided"',
  },
  {
    name: "revoked-grant-starts-runs",
    promise: 1,
    file: "src/budgets/night-budgets.ts",
    find: '{ ...budget, status: "revoked", revokedBy }',
    put: "{ ...budget, revokedBy }",
  },
  {
    name: "lapsed-grant-starts-runs",
    promise: 1,
    file: "src/budgets/night-budgets.ts",
    find: "const expiresAt = decidedAt +",
    put: "const expiresAt = decidedAt + MINUTE +",
  },
  {
    name: "pause-holds-nothing",
    promise: 1,
    stories: ["pause"],
    file: "src/policy/pause.ts",
    find: 'return (await reader.get(pauses, "pause")) !== undefined;',
    put: "return false;",
  },
  {
    name: "revoked-key-keeps-its-work",
    promise: 1,
    stories: ["withdrawal"],
    patienceSeconds: 60,
    file: "src/admin/revocation.ts",
    find: "for (const id of work.timers) await",
    put: "for (const id of [] as string[]) await",
  },
  {
    name: "own-request-is-approved",
    promise: 1,
    stories: ["own"],
    file: "src/approvals/ruling.ts",
    find: "  checkIsNotOwn(request, people, by.recipient);",
    put: "",
  },
  {
    name: "every-run-gets-the-secrets",
    promise: 2,
    stories: ["secret"],
    file: "src/runs/secrets.ts",
    find: "orderFor({ secrets }: Spec)",
    put: "orderFor({ secrets = this.names }: Spec)",
  },
  {
    name: "changed-data-is-fetched",
    promise: 2,
    stories: ["data"],
    patienceSeconds: 60,
    file: "colab/drive/fetch.py",
    find: 'if size != file["bytes"] or checksum.hexdigest() != file[kind]:',
    put: "if False:",
    also: { file: "src/runs/inputs.ts", find: "if (changed) {", put: "if (false) {" },
  },
  {
    name: "arguments-change",
    promise: 2,
    file: "src/runs/remote-folder.ts",
    find: "  args,",
    put: '  args: ["--other"],',
  },
  {
    name: "runner-ignores-cap",
    promise: 3,
    file: "colab/runner/cap.py",
    find: "return self.seconds_given - min(",
    put: "return self.seconds_given + 60 - min(",
  },
  {
    name: "racing-runs-overdraw-a-grant",
    promise: 3,
    file: "src/runs/night-budget.ts",
    find: "units - spent - reserved",
    put: "units - spent",
  },
  {
    name: "late-extension-counts",
    promise: 3,
    file: "src/runs/extensions.ts",
    find: "return stopTimeOf(run) - Math.min(",
    put: "return stopTimeOf(run) + 60_000 - Math.min(",
  },
  {
    name: "nothing-is-reserved",
    promise: 3,
    file: "src/policy/ledger.ts",
    find: "const reserved = sumOf(reservations);",
    put: "const reserved = 0;",
  },
  {
    name: "overall-budget-is-ignored",
    promise: 3,
    stories: ["lavish"],
    patienceSeconds: 60,
    file: "src/policy/policy.ts",
    find: '...budget("day", overall.dayBudgetUnits, overall.today),',
    put: "",
  },
  {
    name: "vm-is-kept",
    promise: 4,
    file: "src/backends/colab/release.ts",
    find: "await api.delete(runtimeId);",
    put: "return;",
  },
  {
    name: "all-vms-are-deleted",
    promise: 4,
    file: "src/backends/colab/release.ts",
    find: "await api.delete(runtimeId);",
    put: "for (const id of await api.runtimeIds()) await api.delete(id);",
  },
  {
    name: "outputs-stay-on-drive",
    promise: 4,
    stories: ["drive"],
    patienceSeconds: 60,
    file: "colab/drive/held_run.py",
    find: "for pack_id in self._pack_ids:\n            self._mailbox.remove(pack_id)",
    put: "pass",
  },
  {
    name: "failed-write-is-acknowledged",
    promise: 5,
    file: "src/store/lowdb/lowdb-store.ts",
    find: "await this.db.write();",
    // Archiving stops too, or the next start would refuse the store before the checker has read it.
    put: "await this.db.write().catch(() => void (this.archiving = new Promise(() => {})));",
  },
  {
    name: "deleted-item-stays",
    promise: 5,
    stories: ["item"],
    file: "src/workspace/editing.ts",
    find: "await eraseItem(tx, item);",
    put: "",
  },
  {
    name: "paused-timer-fires",
    promise: 5,
    stories: ["snooze"],
    file: "src/schedules/firing.ts",
    find: 'const paused = alarm.pause && "It was paused.";',
    put: "const paused = undefined;",
  },
  {
    name: "retention-takes-what-is-needed",
    promise: 5,
    stories: ["backup"],
    file: "src/upkeep/retention/remover.ts",
    find: "return this.terms.inUse.has(key) || isClaimed(this.reader, key, this.terms.cutoff);",
    put: "return false;",
  },
  {
    name: "delivery-is-not-retried",
    promise: 6,
    file: "src/notify/courier.ts",
    find: '? "refused" : "retrying"',
    put: '? "sent" : "sent"',
  },
  {
    name: "digest-is-not-sent",
    promise: 6,
    stories: ["digest"],
    patienceSeconds: 90,
    killsPerEpoch: 32,
    file: "src/notify/digest.ts",
    find: "    await owe(id, to);",
    put: "",
  },
  {
    name: "kept-replies-are-dropped",
    promise: 7,
    file: "src/admin/replies/desk.ts",
    find: "const heard = ",
    put: "if (incoming.at < performance.timeOrigin + 1000) return; const heard = ",
  },
];
