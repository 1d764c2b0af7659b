import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { FREE, PRICED, TestGate } from "../support/gate.js";
import { filesHolding } from "../support/scratch.js";
import { Witness } from "../support/scripts.js";

/** Saves one step more than it found, and then waits. */
const stepping = (witness: Witness) => `
from colab_gate import checkpoint_dir, progress
saved = checkpoint_dir / "deep" / "state"
step = int(saved.read_text().split("#")[1]) + 1 if saved.exists() else 1
progress(step / 4, "training")
saved.parent.mkdir(exist_ok=True)
saved.write_text("step" + f"#{step}")
${witness.code}
result = step`;

async function loseAt(gate: TestGate, run: { run_id: string }, witness: Witness, step: number) {
  await expect.poll(async () => (await gate.agent.peek(run)).checkpoint?.progress).toBe(step / 4);
  await expect.poll(() => witness.starts()).toHaveLength(step);
  gate.clock.advance(MINUTE);
  process.kill(witness.starts()[step - 1]!.runnerPid, "SIGKILL");
}

describe("a lost run", () => {
  test("says how far it got, and resume_from goes on from there through the gate", async () => {
    const gate = await TestGate.start();
    const { agent, admin, inbox } = gate;
    const witness = new Witness();
    const first = await agent.submit(stepping(witness));
    const resume = { resume_from: first.run_id };
    await admin.approve(first);
    await expect(agent.submit("pass", resume)).rejects.toThrow("Wait for its end");
    await loseAt(gate, first, witness, 1);
    const { text } = await inbox.waitFor(/Lost/);
    expect(text).toMatch(/It got to: +25%[^]*1 file \(6 bytes\), saved at 25%/);
    expect(text).toContain(`resume_from="${first.run_id}"`);

    witness.letGo();
    const second = await agent.submit(stepping(witness), resume);
    await inbox.waitFor(/Approve\?/, `The checkpoint of ${first.run_id}`);
    await admin.approve(second);
    expect(await agent.results(second)).toMatchObject({ result: 2, files: [] });

    rmSync(join(gate.home.blobs, "default", "checkpoints", first.run_id), { recursive: true });
    await expect(agent.submit("pass", resume)).rejects.toThrow("no longer kept");
  });

  test("with max_restarts goes on by itself, within its one cap and ceiling, and no more often", async () => {
    const gate = await TestGate.start(PRICED);
    const witness = new Witness();
    const code = `from colab_gate import seconds_left\nprint(round(seconds_left() / 60))${stepping(witness)}`;
    const run = await gate.agent.submit(code, { max_restarts: 2, max_minutes: 10.5 });
    await gate.inbox.waitFor(/Approve\?/, "Up to 2 if its machine is lost");
    await gate.admin.approve(run);
    await loseAt(gate, run, witness, 1);
    await loseAt(gate, run, witness, 2);
    await gate.restart();
    await expect.poll(() => witness.starts()).toHaveLength(3);
    expect(await gate.admin.get("/spend")).toMatchObject({
      today: { units: 0.2 },
      reserved: { units: 0.85 },
    });
    await loseAt(gate, run, witness, 3);

    expect(await gate.agent.results(run)).toMatchObject({
      status: "lost",
      restarts: 2,
      error: expect.stringContaining("max_restarts were used up"),
      usage: { seconds: 180, units: 0.3 },
      stdout: "10\nbefore\n9\nbefore\n8\nbefore\n",
    });
    expect((await gate.admin.get("/spend")).today.units).toBe(0.3);
    await gate.inbox.waitFor(/Lost/, "2, after its machine was lost");
    expect(gate.inbox.mails.filter(({ subject }) => /Lost|Approve\?/.test(subject))).toHaveLength(
      2,
    );
    expect(filesHolding(gate.home.blobs, "step#")).toHaveLength(1);
  });

  test("counts its lost attempts when an extension is held against the threshold", async () => {
    const gate = await TestGate.start(PRICED);
    const witness = new Witness();
    const run = await gate.agent.submit(stepping(witness), { max_restarts: 1, max_minutes: 2.5 });
    await loseAt(gate, run, witness, 1);
    await expect.poll(async () => (await gate.agent.peek(run)).checkpoint?.progress).toBe(2 / 4);
    const more = await gate.agent.call("extend_run", { run_id: run.run_id, minutes: 0.5 });
    expect(more.status).toBe("pending");
  });

  test("is not restarted once its budget has lapsed, and the summary says how to go on", async () => {
    const gate = await TestGate.start();
    const wanted = { units: 1, hours: 0.01, hardware: "local", reason: "Night" };
    await gate.admin.approve(await gate.agent.call("request_budget", wanted));
    const witness = new Witness();
    const run = await gate.agent.submit(stepping(witness), { max_restarts: 1 });
    await loseAt(gate, run, witness, 1);
    const { text } = await gate.inbox.waitFor(/Summary of a budget/);
    expect(text).toMatch(/1 lost[^]*resume_from[^]*its budget's hours were over/);
  });
});

test("a run that fails by its own error is never restarted, and one with no checkpoint cannot be resumed", async () => {
  const { agent } = await TestGate.start(FREE);
  const witness = Witness.brief();
  const code = `${witness.code}\nos.kill(os.getpid(), 9)`;
  const { run_id, status } = await agent.submit(code, { max_restarts: 3, wait_seconds: 50 });
  expect([status, witness.starts().length]).toEqual(["failed", 1]);
  await expect(agent.submit("pass", { resume_from: run_id })).rejects.toThrow("has no checkpoint");
});

test("a run's last checkpoint waits for room, as its outputs do", async () => {
  const gate = await TestGate.start();
  const run = await gate.agent.submit(
    "from colab_gate import checkpoint_dir\n(checkpoint_dir / 'state').write_text('1')",
  );
  const mend = gate.breakBlobs();
  await gate.admin.approve(run);
  const passUntil = (subject: RegExp) =>
    gate.clock.until(() => gate.inbox.all(subject).length > 0, 5000);
  await passUntil(/No room for the outputs|Completed/);
  mend();
  await passUntil(/Completed/);
  expect((await gate.agent.peek(run)).checkpoint).toMatchObject({ files: 1 });
});
