import { randomUUID } from "node:crypto";
import { expect, it } from "vitest";
import { FOLDER } from "../../../src/runs/run-folder.js";
import type { Subject } from "../contract.js";
import { py, Run, spawnStragglers } from "../run.js";
import { processesWith } from "../tools.js";

export function jobsContract({ backend }: Subject): void {
  it("leaves no process behind when the code completes", async () => {
    const marker = randomUUID();
    const { outcome, stdout } = await Run.toEnd(backend(), spawnStragglers(marker));
    expect({ outcome, stdout }).toEqual({ outcome: "completed", stdout: "spawned\n" });
    expect(processesWith(marker)).toEqual([]);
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
