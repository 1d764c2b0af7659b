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
    expect(run.machine.hardware).toBe("cpu");

    await Promise.all([run.machine.start(), twin.machine.start(), run.machine.start()]);
    expect(await run.bytes(FOLDER.claim)).toBeDefined();
    expect(await run.ended()).toMatchObject({ outcome: "completed", error: null, warnings: [] });
    await twin.machine.start();

    await expect.poll(() => run.machine.isRunning()).toBe(false);
    expect(await run.text("work/count")).toBe("x");
  });

  it("is picked up by another server", async () => {
    const first = await Run.start(backend(), `${waitFor("go")}\nresult = 7`);
    const second = new Run(first.order, (await restarted().find(first.order))!);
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

    const holding = await restarted().release(run.order);

    expect(processesWith(marker)).toEqual([]);
    expect(await restarted().find(run.order)).toBeUndefined();
    expect(await backend().release(run.order)).toEqual(holding);
    const billed = { hardware: "cpu", seconds: expect.any(Number) };
    expect(holding).toEqual(backend().releaseMinutes > 0 ? billed : undefined);
  });

  it("is neither found nor billed when it was never asked for", async () => {
    expect(await backend().find(orderOf("run_never"))).toBeUndefined();
    expect((await backend().release(orderOf("run_never")))?.seconds ?? 0).toBe(0);
  });

  it("is not running, and has no exit, once its runner is killed", async () => {
    const marker = randomUUID();
    const run = await Run.start(backend(), spawnStragglers(marker) + waitFor("never"));
    await run.printed("spawned");
    process.kill((await run.json(FOLDER.claim)).pid, "SIGKILL");
    await expect.poll(() => run.machine.isRunning()).toBe(false);
    expect(processesWith(marker)).toEqual([]);
    expect(await run.bytes(FOLDER.exit)).toBeUndefined();
  });

  it("refuses hardware that it does not have", async () => {
    await expect(backend().acquire(orderOf("run_x", "abacus"))).rejects.toMatchObject({
      code: "hardware_unavailable",
    });
  });
}
