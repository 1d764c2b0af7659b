import { readFileSync } from "node:fs";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/base/clock.js";
import { packagePath } from "../../src/base/package.js";
import { describeWith, processesWith } from "../backends/tools.js";
import { ComputerPool } from "../stand-ins/google/colab.js";
import { startGoogle } from "../stand-ins/google/google.js";
import { hasJupyter } from "../stand-ins/jupyter-server.js";
import { postForm } from "../support/admin.js";
import { TestClock } from "../support/clock.js";
import { TestGate } from "../support/gate.js";
import { filesHolding } from "../support/scratch.js";
import { Witness } from "../support/scripts.js";

const pool = new ComputerPool();
afterAll(() => pool.close());

const UNASKED = {
  COLAB_GATE_AUTO_APPROVE_UNITS: "100",
  COLAB_GATE_AUTO_APPROVE_UNITS_PER_DAY: "100",
};
const RATES = { COLAB_GATE_RATES: "colab/t4=1.2,colab/a100=6,colab/a100-highmem=9" };

async function onColab(settings: Record<string, string> = UNASKED) {
  const clock = new TestClock();
  const google = await startGoogle({ pool, clock });
  onTestFinished(google.close);
  const gate = await TestGate.start({ ...google.settings, ...RATES, ...settings }, clock);
  const running = async (witness: Witness, args = {}) => {
    const run = await gate.agent.submit(witness.code, {
      hardware: "a100",
      max_minutes: 120,
      ...args,
    });
    await expect.poll(async () => (await gate.agent.peek(run)).stdout).toBe("before\n");
    return run;
  };
  /** Moves the clock on in steps until the value is as expected. */
  const inTime = <T>(step: number, read: () => T) =>
    expect.poll(
      () => {
        clock.advance(step);
        return read();
      },
      { interval: 100 },
    );
  const waitingFor = (run: { run_id: string }) =>
    expect.poll(async () => (await gate.agent.try("get_results", { run_id: run.run_id })).message);
  return { ...google, gate, clock, running, inTime, waitingFor };
}

describe("the ceiling on Colab", () => {
  test("is the dearest hardware's, with two minutes for the release, and the mail gives the balance", async () => {
    const { gate, colab } = await onColab({});
    colab.account.balance = 42;
    const held = await gate.agent.submit("pass", { hardware: ["T4", "a100"], max_minutes: 58 });
    expect(held).toMatchObject({
      backend: "colab",
      status: "awaiting_approval",
      estimate: { units: 6 },
    });
    const { text } = await gate.inbox.waitFor(
      /Approve\? colab t4 or a100, up to 58 min and 6 units/,
    );
    expect(text).toMatch(
      /t4, or else a100 on colab[^]*an estimate at 6 units an hour[^]*Colab balance: 42 units/,
    );

    await gate.admin.send("POST", "/pause");
    await gate.admin.approve(held, { max_units: 1 });
    expect(await gate.agent.peek(held)).toMatchObject({ max_minutes: 8, estimate: { units: 1 } });
    expect(colab.created).toEqual([]);
  });

  test("follows high_memory, and hardware with no known rate asks", async () => {
    const { gate } = await onColab();
    await gate.admin.send("POST", "/pause");
    const ask = (hardware: string) =>
      gate.agent.submit("pass", { hardware, high_memory: true, max_minutes: 58 });
    expect(await ask("a100")).toMatchObject({
      status: "queued",
      hardware: "a100-highmem",
      estimate: { units: 9 },
    });
    expect(await ask("t4")).toMatchObject({ status: "awaiting_approval", estimate: { units: 18 } });
    await expect(ask("a200")).rejects.toThrow("hardware_unavailable");
  });
});

describe("a run that gets no machine", () => {
  test("waits in the queue at no cost, and fails with the cause after half an hour", async () => {
    const { gate, colab, inTime, waitingFor } = await onColab();
    colab.setCapacity("A100", 0);
    const run = await gate.agent.submit("pass", { hardware: "a100" });
    await waitingFor(run).toMatch(/queued.*a100/);
    await inTime(2 * MINUTE, async () => (await gate.agent.peek(run)).status).toBe("failed");

    expect(await gate.agent.peek(run)).toMatchObject({
      usage: { units: 0 },
      error: expect.stringContaining("no machine in 30 min"),
    });
    expect(colab.calls.filter(({ name }) => name === "create").length).toBeLessThan(15);
    expect((await gate.agent.call("get_compute_status")).spending.today_units).toBe(0);
    await gate.inbox.waitFor(/Failed/, "It never started");
  });

  test("fails at once when waiting cannot help", async () => {
    const { gate, colab } = await onColab();
    colab.refuseNextCreate({ reason: "QUOTA_EXCEEDED_USAGE_TIME" });
    expect(await gate.agent.submit("pass", { hardware: "t4", wait_seconds: 50 })).toMatchObject({
      status: "failed",
      usage: { units: 0 },
      error: expect.stringContaining("units"),
    });
  });

  test("asks again when its approval lapses while the admin has yet to sign in", async () => {
    const { gate, oauth, clock, waitingFor } = await onColab({});
    const run = await gate.agent.submit("pass", { hardware: "a100" });
    oauth.revoke();
    await gate.admin.approve(run);
    await waitingFor(run).toMatch(/queued.*colab-gate login/);
    clock.advance(DAY);
    await waitingFor(run).toMatch(/held for approval/);
    expect((await gate.agent.peek(run)).request_id).not.toBe(run.request_id);
  });

  test("tells the admin when Colab refuses a token that Google has just given", async () => {
    const { gate, colab, waitingFor } = await onColab();
    colab.failNext("create", { status: 401, times: Infinity });
    await waitingFor(await gate.agent.submit("pass")).toMatch(/queued.*colab-gate login/);
    expect((await gate.inbox.waitFor(/wait for a new sign-in/)).text).toContain("colab-gate login");
  });

  test("is cancelled while its VM is being made, and the VM is released once it is there", async () => {
    const { gate, colab } = await onColab();
    colab.holdCreates();
    const run = await gate.agent.submit("pass", { hardware: "t4" });
    await expect.poll(() => colab.calls.map(({ name }) => name)).toContain("wait");
    const cancelling = gate.agent.call("cancel_run", { run_id: run.run_id });
    await expect
      .poll(async () => (await gate.admin.get("/audit")).events)
      .toContainEqual(expect.objectContaining({ type: "run.stop_requested" }));
    colab.finishCreates();

    expect((await cancelling).status).toBe("cancelled");
    expect(colab.created).toMatchObject([{ endedBy: "delete" }]);
  });
});

describeWith("jupyter_server", hasJupyter, "a run on Colab", () => {
  test("takes a notebook with requirements and an input file from an approval to an alert with its plot", async () => {
    const { gate, colab, oauth } = await onColab({ COLAB_GATE_RUNTIME_VERSION: "2026.10" });
    const example = (name: string) => readFileSync(packagePath(`examples/${name}`), "utf8");
    const { task_id } = await gate.agent.call("upload_code", {
      code: example("fit.ipynb"),
      filename: "fit.ipynb",
      requirements: ["--no-index", "numpy>=1.20"],
      files: [{ name: "measurements.csv", text: example("measurements.csv") }],
    });
    const run = await gate.agent.call("run_calculation", {
      task_id,
      hardware: "a100",
      max_minutes: 120,
      execution_params: { resamples: 20 },
    });
    await postForm((await gate.inbox.waitFor(/Approve\?/)).link, { decision: "approve" });

    const alert = await gate.inbox.waitFor(/Completed|Failed/);
    const { data, images } = await gate.agent.try("get_results", { run_id: run.run_id });
    expect(data).toMatchObject({
      status: "completed",
      released: true,
      result: { half_life_minutes: expect.any(Number) },
    });
    expect(data.files.map(({ name }: any) => name)).toEqual([
      "fit.executed.ipynb",
      "fitted.csv",
      expect.stringMatching(/^plots\/.*png$/),
    ]);
    expect(data.resources.peak_memory_bytes).toBeGreaterThan(10_000_000);
    expect(colab.created).toMatchObject([
      { spec: { accelerator: "A100" }, version: "2026.10", endedBy: "delete" },
    ]);
    expect(alert.text).toMatch(/Hardware: +a100 on colab\nVM: +Released\nPeak memory: +[\d.]+ MiB/);
    expect(alert.parsed.attachments[0]?.content.toString("base64")).toBe(images[0]?.data);
    expect(filesHolding(gate.home.path, oauth.settings().GOOGLE_REFRESH_TOKEN!)).toEqual([]);
  });

  test("takes the second choice, and is charged at its rate until the release", async () => {
    const witness = new Witness();
    const { gate, colab, clock, running } = await onColab();
    colab.setCapacity("A100", 0);
    const run = await running(witness, { hardware: ["a100", "t4"] });
    // Long enough for the access token and the VM's own token to expire.
    clock.advance(90 * MINUTE);
    witness.letGo();

    expect(await gate.agent.results(run)).toMatchObject({
      status: "completed",
      hardware: "t4",
      usage: { seconds: 5400, units: 1.8 },
    });
    expect((await gate.agent.call("get_compute_status")).spending).toMatchObject({
      today_units: 1.8,
      reserved_units: 0,
    });
    await gate.inbox.waitFor(/Completed/, "1.8 units, about $0.18 (an estimate)");
  });

  test("waits for a revoked sign-in, of which the admin is told once, and then runs", async () => {
    const { gate, oauth, clock, waitingFor } = await onColab();
    oauth.revoke();
    const run = await gate.agent.submit("result = 1");
    await gate.inbox.waitFor(/./, "colab-gate login");
    for (let hours = 0; hours < 2; hours++) {
      // It is queued before its first try too, but only a try gives it this reason.
      await waitingFor(run).toMatch(/queued[^]*colab-gate login/);
      await gate.stop();
      clock.advance(HOUR);
      const asked = oauth.tokenCalls.length;
      await gate.restart();
      await expect.poll(() => oauth.tokenCalls.length).toBeGreaterThan(asked);
    }
    await waitingFor(run).toMatch(/queued/);
    expect(gate.inbox.mails).toHaveLength(1);

    await gate.restart({ GOOGLE_REFRESH_TOKEN: oauth.grant() });
    clock.advance(30 * SECOND);
    expect((await gate.agent.results(run)).status).toBe("completed");
  });

  test("is picked up after a restart and after a dropped connection", async () => {
    const witness = new Witness();
    const { gate, colab, running } = await onColab();
    const run = await running(witness);
    await gate.restart();
    colab.expireProxyTokens();
    colab.dropConnections();
    witness.letGo();
    expect(await gate.agent.results(run)).toMatchObject({
      status: "completed",
      stdout: "before\nafter\n",
    });
    expect([witness.starts().length, colab.created.length, colab.runtimes()]).toEqual([1, 1, []]);
  });

  test("that is extended outlasts its first cap, for the watchdog and for the VM itself", async () => {
    const witness = new Witness();
    const { gate, colab, clock, running } = await onColab();
    const code = `${witness.code}
import time
from colab_gate import seconds_left
while seconds_left() < 600: time.sleep(0.02)
print(round((float(open("../../give-back.at").read()) - time.time()) / 60))
time.sleep(99)`;
    const run = await running({ code } as Witness, { max_minutes: 10 });
    witness.letGo();
    await gate.agent.call("extend_run", { run_id: run.run_id, minutes: 50 });
    await expect.poll(async () => (await gate.agent.peek(run)).stdout).toMatch(/\n62\n$/);
    const endAt = clock.now() + 20 * MINUTE;
    await clock.until(() => clock.now() >= endAt, MINUTE);
    expect([(await gate.agent.peek(run)).status, colab.runtimes().length]).toEqual(["running", 1]);
    await gate.agent.call("cancel_run", { run_id: run.run_id });
  });

  test("is lost when its VM disappears, with its logs so far, and is not started again", async () => {
    const witness = new Witness();
    const { gate, colab, running } = await onColab();
    const run = await running(witness);
    await colab.vanish(colab.runtimes()[0]!);
    expect(await gate.agent.results(run)).toMatchObject({
      status: "lost",
      stdout: "before\n",
      released: true,
    });
    await gate.inbox.waitFor(/Lost/, "| before");
    expect([witness.starts().length, colab.created.length]).toEqual([1, 1]);
  });

  test("whose VM was reclaimed while the server was away is lost, and charged no more than its ceiling", async () => {
    const { gate, colab, clock, running } = await onColab();
    const run = await running(new Witness());
    await gate.stop();
    await expect.poll(() => colab.reclaimUnattended()).toHaveLength(1);
    clock.advance(9 * HOUR);
    await gate.restart();
    expect(await gate.agent.results(run)).toMatchObject({ status: "lost", usage: { units: 12.2 } });
  });

  test("whose VM outlasted a long absence keeps its outputs, and the overrun is counted and told", async () => {
    const witness = new Witness();
    const { gate, colab, clock, running } = await onColab();
    const run = await running(witness);
    await gate.stop();
    witness.letGo();
    await expect
      .poll(() => processesWith("colab_gate_main.py"))
      .not.toContain(witness.starts()[0]!.pid);
    clock.advance(3 * HOUR);
    await gate.restart();

    expect(await gate.agent.results(run)).toMatchObject({
      status: "completed",
      result: "done",
      usage: { units: 18 },
    });
    await gate.inbox.waitFor(/Completed/, "5.8 units above its ceiling");
    expect(colab.runtimes()).toEqual([]);
  });

  test("goes on to the next hardware when creating the first only gives server errors", async () => {
    const { gate, colab } = await onColab();
    colab.failNext("create", { status: 503, times: 3 });
    const run = await gate.agent.submit("pass", { hardware: ["a100", "t4"], wait_seconds: 50 });
    expect([run.status, run.hardware, colab.created.length]).toEqual(["completed", "t4", 1]);
  });

  test("keeps its outputs when the server comes back after the cap, and the network later still", async () => {
    const witness = new Witness();
    const { gate, colab, clock, running, inTime } = await onColab();
    const run = await running(witness);
    await gate.stop();
    witness.letGo();
    await expect
      .poll(() => processesWith("colab_gate_main.py"))
      .not.toContain(witness.starts()[0]!.pid);
    for (const call of ["get", "list", "delete"] as const)
      colab.failNext(call, { status: 403, times: Infinity });
    clock.advance(3 * HOUR);
    await gate.restart();
    await inTime(MINUTE, async () => (await gate.admin.get("/status")).problems.join()).toMatch(
      /supervise:\w+ has failed [4-9]/,
    );

    for (const call of ["get", "list", "delete"] as const) colab.failNext(call, { times: 0 });
    await inTime(SECOND, () => gate.agent.peek(run)).toMatchObject({
      status: "completed",
      result: "done",
    });
  });

  describe("promise 4: no VM is forgotten", () => {
    test("after a cancel, which keeps the logs", async () => {
      const { gate, colab, running } = await onColab();
      const run = await running(new Witness());
      expect((await gate.agent.call("cancel_run", { run_id: run.run_id })).status).toBe(
        "cancelled",
      );
      expect([colab.runtimes(), (await gate.agent.peek(run)).stdout]).toEqual([[], "before\n"]);
    });

    test("when a closed runtime stays out of reach", async () => {
      const { gate, colab, clock, inTime } = await onColab();
      const open = { hardware: "t4", max_minutes: 600 };
      const { runtime_id: run_id } = await gate.agent.call("open_runtime", open);
      await expect.poll(() => gate.agent.peek({ run_id })).toMatchObject({ status: "running" });
      await gate.stop();
      colab.failNext("get", { status: 403, times: Infinity });
      await gate.restart();
      const closedAt = clock.now();
      const close = gate.agent.call("close_runtime", { runtime_id: run_id });
      await inTime(20 * SECOND, () => gate.agent.peek({ run_id })).toMatchObject({
        status: "lost",
        error: expect.stringContaining("out of reach when it was closed"),
      });
      await close;
      expect(clock.now() - closedAt).toBeLessThan(HOUR);
      colab.failNext("get", { times: 0 });
      await inTime(MINUTE, () => colab.runtimes()).toEqual([]);
    });

    test("when the release fails: the admin is told, it is retried, and the delay is counted", async () => {
      const witness = new Witness();
      const { gate, colab, clock, running, inTime } = await onColab();
      const run = await running(witness);
      colab.failNext("delete", { status: 403, times: Infinity });
      witness.letGo();
      await gate.inbox.waitFor(/Completed/, "NOT confirmed released");
      await gate.inbox.waitFor(/could not be released/, run.run_id);
      expect(await gate.agent.peek(run)).toMatchObject({ result: "done", released: false });
      expect((await gate.agent.call("get_compute_status")).spending.reserved_units).toBe(12.2);

      clock.advance(10 * MINUTE);
      colab.failNext("delete", { times: 0 });
      await inTime(5 * SECOND, () => gate.inbox.all(/released now/)).toHaveLength(1);
      const { usage, released } = await gate.agent.peek(run);
      expect([colab.runtimes(), released]).toEqual([[], true]);
      expect(usage.units).toBeGreaterThanOrEqual(1);
      expect((await gate.agent.call("get_compute_status")).spending.today_units).toBe(usage.units);
    });

    test("when the store cannot write, and the result is stored once it can", async () => {
      const witness = new Witness();
      const { gate, colab, running, inTime } = await onColab();
      const run = await running(witness);
      const mend = gate.breakStore();
      witness.letGo();
      await expect.poll(() => colab.runtimes()).toEqual([]);
      mend();
      await inTime(SECOND, () => gate.agent.peek(run)).toMatchObject({
        status: "completed",
        result: "done",
      });
    });

    test("when its outputs cannot be stored: they get until 90 s after the cap", async () => {
      const witness = new Witness();
      const { gate, colab, clock, running, inTime } = await onColab();
      const run = await running(witness, { max_minutes: 10 });
      gate.breakBlobs();
      witness.letGo();
      await gate.inbox.waitFor(/No room/);
      clock.advance(11 * MINUTE);
      expect(colab.runtimes()).toHaveLength(1);

      clock.advance(30 * SECOND);
      await inTime(100, () => gate.agent.peek(run)).toMatchObject({
        status: "completed",
        warnings: expect.arrayContaining(["The result could not be fetched."]),
      });
      expect(colab.runtimes()).toEqual([]);
    });
  });
});
