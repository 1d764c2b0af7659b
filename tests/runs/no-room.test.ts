// What a run's ending does about blobs that cannot be written, where a VM is or was billed.
import { afterAll, expect, test } from "vitest";
import { SECOND } from "../../src/base/clock.js";
import { describeWith } from "../backends/tools.js";
import { cell, hasKernel } from "../runtimes/live.js";
import { ComputerPool } from "../stand-ins/google/colab.js";
import { hasJupyter } from "../stand-ins/jupyter-server.js";
import type { TestGate } from "../support/gate.js";
import { Witness } from "../support/scripts.js";
import { withDrive } from "./drive.js";

const pool = new ComputerPool();
afterAll(() => pool.close());

function ending({ clock, agent }: TestGate, run: { run_id: string }) {
  return clock.until(async () => {
    const state = await agent.peek(run);
    return state.ended_at && state;
  }, 10 * SECOND);
}

describeWith("Jupyter", hasJupyter && hasKernel, "with no room on the server's disk", () => {
  test("a completed run's VM is not kept until the cap for its checkpoint alone", async () => {
    const witness = new Witness();
    const { gate, colab } = await withDrive({}, pool);
    const code = `${witness.code}\ndel result\nimport colab_gate\n(colab_gate.checkpoint_dir / "state").write_text("1")`;
    const run = await gate.agent.submit(code, { hardware: "a100", max_minutes: 60 });
    await gate.admin.approve(run);
    await expect.poll(() => witness.starts()).toHaveLength(1);
    gate.breakBlobs();
    witness.letGo();
    await gate.inbox.waitFor(/No room for the outputs/, "kept and billed meanwhile");

    const ended = await ending(gate, run);
    expect(ended).toMatchObject({
      status: "completed",
      released: true,
      warnings: [expect.stringContaining("last checkpoint")],
    });
    expect(ended.usage.seconds).toBeLessThan(20 * 60);
    expect(colab.runtimes()).toEqual([]);
  });

  test("a run that completed to Drive has its true ending, and says where its result is", async () => {
    const witness = new Witness();
    const { gate, drive, colab } = await withDrive({}, pool);
    const code = `${witness.code}open("model.bin", "w").write("weights")`;
    const run = await gate.agent.submit(code, { hardware: "a100", output_to: "drive" });
    await gate.admin.approve(run);
    await expect.poll(() => gate.agent.peek(run)).toMatchObject({ stdout: "before\n" });
    await gate.stop();
    witness.letGo();
    await expect.poll(() => drive.tree("output")).toHaveLength(2);
    const [runtime] = colab.runtimes();
    await colab.vanish(runtime!);
    // A start clears the folder, so the disk fills once the server is back.
    drive.fail({ on: ({ kind }) => kind === "download" && (gate.breakBlobs(), false) });
    await gate.restart();

    expect(await ending(gate, run)).toMatchObject({
      status: "completed",
      drive: { files: [{ name: "model.bin" }] },
      warnings: [expect.anything(), expect.stringContaining("It is in colab-gate.json")],
    });
  });

  test("a lost runtime does not name a notebook that could not be kept", async () => {
    const { gate, colab } = await withDrive({}, pool);
    const run = { run_id: (await cell(gate.agent, "1")).runtime_id };
    gate.breakBlobs();
    await colab.vanish(colab.runtimes()[0]!);

    expect(await ending(gate, run)).toMatchObject({
      status: "lost",
      warnings: [expect.stringContaining("The audit trail has every cell")],
    });
    expect((await gate.agent.try("get_results", run)).message).not.toContain("All that ran");
  });
});
