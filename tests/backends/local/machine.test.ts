import { appendFileSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { Readable } from "node:stream";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { FOLDER } from "../../../src/runs/run-folder.js";
import { orderOf, py, Run } from "../run.js";
import { python, temporaryGate } from "./fixture.js";

const gate = temporaryGate();
const pathIn = (run: Run, name = "") => path.join(gate.folder, run.order.id, name);

describe("the folder", () => {
  it("is not made by the constructor", () => {
    gate.create({ folder: path.join(gate.root, "untouched"), sandbox: "auto" });
    expect(existsSync(path.join(gate.root, "untouched"))).toBe(false);
  });

  it.each(["..", "../gate", "a/b", ""])("cannot be named %j", async (id) => {
    const refusal = { code: "invalid_arguments" };
    await expect(gate.backend.acquire(orderOf(id))).rejects.toMatchObject(refusal);
    await expect(gate.backend.release(orderOf(id))).rejects.toMatchObject(refusal);
  });

  it("leads nowhere else when the code swaps work/ itself for a link", async () => {
    const elsewhere = path.join(gate.root, "elsewhere");
    mkdirSync(elsewhere);
    writeFileSync(path.join(elsewhere, "private"), "secret");
    const code = py`
      import os
      os.chdir("..")
      os.rename("work", "moved")
      os.symlink("${elsewhere}", "work")
    `;
    const { files, warnings, run } = await Run.toEnd(gate.backend, code);
    expect({ files, warnings }).toEqual({ files: [], warnings: [expect.stringContaining("link")] });
    expect(await run.bytes("work/private")).toBeUndefined();
    await expect(run.put("work/new", "x")).rejects.toMatchObject({ code: "invalid_arguments" });
    await gate.backend.release(run.order);
    expect(readdirSync(elsewhere)).toEqual(["private"]);
  });

  it("keeps nothing of a put that failed at once", async () => {
    const run = await Run.prepare(gate.backend, "");
    const before = readdirSync(pathIn(run));
    const broken = new Readable().destroy(new Error("no source"));
    await expect(run.machine.put("work/x", broken)).rejects.toThrow("no source");
    expect(readdirSync(pathIn(run))).toEqual(before);
  });
});

it("names the setting when the runner cannot start", async () => {
  const gone = { ...(await python()), executable: path.join(gate.root, "uninstalled") };
  const run = await Run.prepare(gate.create({ python: async () => gone }), "");
  await expect(run.machine.start()).rejects.toMatchObject({
    code: "backend_unavailable",
    message: expect.stringContaining("COLAB_GATE_PYTHON"),
  });
});

describe("nextChange", () => {
  const forever = new AbortController().signal;

  /** With timers frozen, the poll cannot stand in for a change that was missed. */
  function freezeTimers(): void {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
  }

  it("wakes for a change during the wait, and for one between two waits", async () => {
    const [during, between] = [
      await Run.prepare(gate.backend, ""),
      await Run.prepare(gate.backend, ""),
    ];
    await between.put(FOLDER.stdout, "seen");
    await between.machine.nextChange(forever);
    freezeTimers();

    const waiting = during.machine.nextChange(forever);
    await during.put(FOLDER.exit, "{}");
    await expect(waiting).resolves.toBeUndefined();

    await between.put(FOLDER.exit, "{}");
    await expect(between.machine.nextChange(forever)).resolves.toBeUndefined();
  });

  it("does not spin under a stream of changes, and leaves no watcher", async () => {
    const run = await Run.prepare(gate.backend, "");
    const printer = setInterval(() => appendFileSync(pathIn(run, FOLDER.stdout), "x"), 1);
    const signal = AbortSignal.timeout(500);
    let wakes = 0;
    for (; !signal.aborted; wakes++) await run.machine.nextChange(signal);
    clearInterval(printer);

    expect(wakes).toBeLessThan(20);
    await expect.poll(() => process.getActiveResourcesInfo()).not.toContain("FSEventWrap");
  });
});
