import { randomUUID } from "node:crypto";
import { expect, it } from "vitest";
import { FOLDER } from "../../../src/runs/run-folder.js";
import type { Subject } from "../contract.js";
import { orderOf, py, Run, spawnStragglers, waitFor } from "../run.js";
import { processesWith } from "../tools.js";

export function lifecycleContract({ backend, restarted }: Subject): void {
  it("runs once, however often and by whomever it is started", async () => {
    const run = await Run.prepare(backend(), py`open("count", "a").write("x")`);
    const twin = await run.through(restarted());
    expect(await run.machine.isRunning()).toBe(false);
    expect(await run.bytes(FOLDER.claim)).toBeUndefined();

    await Promise.all([run.machine.start(), twin.machine.start(), run.machine.start()]);
    expect(await run.bytes(FOLDER.claim)).toBeDefined();
    expect(await run.ended()).toMatchObject({ outcome: "completed", error: null, warnings: [] });
    await twin.machine.start();

    await expect.poll(() => run.machine.isRunning()).toBe(false);
    expect(await run.text("work/count")).toBe("x");
  });

  it("is picked up by another server", async () => {
    const first = await Run.start(backend(), `${waitFor("go")}\nresult = 7`);
    const second = await first.through(restarted());
    expect(await second.machine.isRunning()).toBe(true);
    await second.put("work/go", "");
    expect(await second.ended()).toMatchObject({ outcome: "completed", result: 7 });
  });

  it("is stopped by another server, with its logs and files and without a process left", async () => {
    const marker = randomUUID();
    const code = `open("so-far", "w").close()\n${spawnStragglers(marker)}${waitFor("never")}`;
    const first = await Run.start(backend(), code);
    await first.printed("spawned");
    expect(processesWith(marker)).toHaveLength(2);

    const second = await first.through(restarted());
    await second.machine.stop();

    expect(processesWith(marker)).toEqual([]);
    expect(await second.machine.isRunning()).toBe(false);
    await second.machine.stop();
    expect(await second.ended()).toMatchObject({
      outcome: "cancelled",
      stdout: "spawned\n",
      files: [{ name: "so-far", bytes: 0 }],
    });
  });

  it("runs nothing when the stop comes before the start", async () => {
    const run = await Run.prepare(backend(), py`print("ran")`);
    await run.machine.stop();
    await run.machine.start();
    expect(await run.ended()).toMatchObject({ outcome: "cancelled", stdout: "" });
  });

  it("ends its processes and loses its folder on release, which can be repeated", async () => {
    const marker = randomUUID();
    const run = await Run.start(backend(), spawnStragglers(marker) + waitFor("never"));
    await run.printed("spawned");

    await restarted().release(run.order);

    expect(processesWith(marker)).toEqual([]);
    expect(await run.bytes(FOLDER.job)).toBeUndefined();
    await expect(backend().release(run.order)).resolves.toBeUndefined();
    await expect(backend().release(orderOf("run_never", "cpu"))).resolves.toBeUndefined();
  });

  it("leaves no process behind when the code completes", async () => {
    const marker = randomUUID();
    const { outcome, stdout } = await Run.toEnd(backend(), spawnStragglers(marker));
    expect({ outcome, stdout }).toEqual({ outcome: "completed", stdout: "spawned\n" });
    expect(processesWith(marker)).toEqual([]);
  });

  it("refuses hardware that it does not have", async () => {
    await expect(backend().acquire(orderOf("run_x", "abacus"))).rejects.toMatchObject({
      code: "hardware_unavailable",
    });
  });

  it("ends a wait on abort", async () => {
    const { machine } = await Run.prepare(backend(), "");
    await expect(machine.nextChange(AbortSignal.abort())).resolves.toBeUndefined();
    await expect(machine.nextChange(AbortSignal.timeout(10))).resolves.toBeUndefined();
  });

  it.each([
    ["of an unknown version", JSON.stringify({ version: 99 }), /version 99/],
    ["that is cut short", '{"version": 1, "ent', /job\.json cannot be read/],
  ])("fails a job %s", async (_, job, error) => {
    const run = await Run.prepare(backend(), py`print("ran")`);
    await run.put(FOLDER.job, job);
    await run.machine.start();
    expect(await run.ended()).toMatchObject({
      outcome: "failed",
      error: expect.stringMatching(error),
      stdout: "",
    });
  });
}
