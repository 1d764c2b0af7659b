import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join, normalize } from "node:path";
import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { findRun } from "../../src/runs/lifecycle.js";
import { FOLDER } from "../../src/runs/run-folder.js";
import { beginClosing } from "../../src/runtimes/runtimes.js";
import { hasPip, serveWheels } from "../backends/notebook-contract/index-server.js";
import { describeWith } from "../backends/tools.js";
import { FREE, KEYS, PRICED } from "../support/gate.js";
import { cell, hasKernel, liveGate, notebookOf, valueOf } from "./live.js";

test("a runtime is held, denied, withdrawn and budgeted as a run is", async () => {
  const { agent, admin } = await liveGate({ ...PRICED, COLAB_GATE_BUDGET_UNITS_PER_DAY: "5" });
  expect((await agent.try("open_runtime", { max_minutes: 60 })).error).toBe("budget_exceeded");

  const held = await agent.try("runtime_execute_code", { code: "1" });
  expect(held.data).toMatchObject({ status: "awaiting_approval", estimate: { units: 3 } });
  expect(held.message).toMatch(/^The code was not run.*Any earlier one has closed/);
  expect(await agent.call("open_runtime")).toMatchObject({
    request_id: held.data.request_id,
    is_repeat: true,
  });
  await admin.decide(held.data, { decision: "deny", notes: "Tomorrow" });
  expect(await cell(agent, "1")).toMatchObject({ status: "denied", admin_notes: "Tomorrow" });

  const [one, other] = [
    await agent.call("open_runtime", { max_minutes: 10 }),
    await agent.call("open_runtime", { max_minutes: 11 }),
  ];
  expect((await agent.try("runtime_execute_code", { code: "1" })).message).toContain(
    `Give runtime_id: ${one.runtime_id} (cpu), ${other.runtime_id} (cpu)`,
  );
  await agent.call("close_runtime", { runtime_id: one.runtime_id });
  expect(await agent.call("close_runtime")).toMatchObject({
    run_id: other.runtime_id,
    status: "cancelled",
  });
  expect((await agent.try("close_runtime")).error).toBe("not_found");
  expect((await admin.get("/requests")).requests).toEqual([]);
});

describeWith("ipykernel", hasKernel, "an open runtime", () => {
  test("is its agent's alone, takes no cell while the gate is paused, and stops for an admin", async () => {
    const gate = await liveGate(FREE);
    const [agent, stranger] = [gate.agent, await gate.agentIn("/elsewhere")];
    const { runtime_id, execution_id } = await cell(agent, "mine = 1");
    for (const args of [{ code: "mine", runtime_id }, { execution_id }])
      expect((await stranger.try("runtime_execute_code", args)).error).toBe("forbidden");
    expect((await stranger.try("close_runtime", { runtime_id })).error).toBe("forbidden");
    expect(await valueOf(stranger, "mine")).toBe("NameError");
    expect((await agent.call("get_compute_status")).runtimes).toMatchObject([
      { runtime_id, status: "running", closes_by: "2027-03-10T22:30:00.000Z" },
      { status: "running" },
    ]);
    const cutShort = stranger.try("runtime_execute_code", {
      code: "print('begun'); __import__('time').sleep(99)",
    });
    const [, { runtime_id: run_id }] = (await agent.call("get_compute_status")).runtimes;
    await expect.poll(async () => (await stranger.peek({ run_id })).stdout).toContain("begun");
    expect((await stranger.call("close_runtime")).status).toBe("completed");
    expect((await cutShort).message).toMatch(/^The runtime was closed with close_runtime/);

    await gate.admin.send("POST", "/pause");
    expect((await agent.try("runtime_execute_code", { code: "mine = 2" })).error).toBe("paused");
    await gate.admin.send("POST", "/resume");
    expect(await valueOf(agent, "mine")).toBe("1");

    await gate.admin.send("POST", `/runs/${runtime_id}/cancel`);
    expect(await agent.try("runtime_execute_code", { code: "mine", runtime_id })).toMatchObject({
      error: "runtime_closed",
      message: expect.stringMatching(/was stopped by.*get_results/),
    });
    expect((await agent.results({ run_id: runtime_id })).status).toBe("cancelled");
    expect((await notebookOf(gate.url, KEYS.agent, runtime_id)).cells).toHaveLength(2);
  });

  test("closes when idle, after a warning, and not while a cell runs", async () => {
    const gate = await liveGate(FREE);
    const { clock } = gate;
    const { runtime_id } = await gate.agent.call("open_runtime", { max_minutes: 600 });
    const warnings = async () =>
      (await gate.agent.events("runtime.closing")).map(({ data }) => data);
    const status = async () => (await gate.agent.peek({ run_id: runtime_id })).status;
    await cell(gate.agent, "import time");
    clock.advance(9 * MINUTE);
    await expect
      .poll(warnings)
      .toEqual([{ runtime_id, reason: "idle", closes_at: "2027-03-10T22:11:00.000Z" }]);

    const { execution_id } = await cell(gate.agent, "time.sleep(999)", { wait_seconds: 0 });
    await clock.until(() => clock.now() > Date.parse("2027-03-10T23:00:00Z"), 5 * MINUTE);
    expect([await status(), (await warnings()).length]).toEqual(["running", 1]);
    await gate.agent.call("runtime_execute_code", { execution_id, interrupt: true });

    // Its time passes while the server is down, and the warning still comes first.
    await gate.stop();
    clock.advance(30 * MINUTE);
    await gate.restart();
    await expect.poll(warnings).toHaveLength(2);
    expect(await status()).toBe("running");
    clock.advance(2 * MINUTE);
    await expect.poll(status).toBe("completed");
    await gate.inbox.waitFor(/Completed: a live runtime/, "closed after 10 min idle");
    expect((await gate.agent.try("runtime_execute_code", { execution_id })).error).toBe(
      "runtime_closed",
    );
  });

  test("keeps its result when the server was away between the close and its delivery", async () => {
    const gate = await liveGate(FREE);
    const { runtime_id } = await gate.agent.call("open_runtime", { max_minutes: 600 });
    await cell(
      gate.agent,
      "import time\nclass Slow:\n  def to_dict(self): time.sleep(1); return {'a': 1}\nresult = Slow()",
    );
    await gate.store.transaction("default", async (tx) => {
      await beginClosing(tx, await findRun(tx, runtime_id), "agent");
      gate.clock.advance(MINUTE);
    });
    expect(await gate.agent.results({ run_id: runtime_id })).toMatchObject({
      status: "completed",
      result: { a: 1 },
    });
  });

  test("that will not end is stopped, and its files wait for room as a run's do", async () => {
    const gate = await liveGate(FREE);
    const { runtime_id: run_id } = await gate.agent.call("open_runtime", { max_minutes: 600 });
    await cell(
      gate.agent,
      "import time\nopen('f', 'w').close()\nclass Stuck:\n  def to_dict(self): time.sleep(999)\nresult = Stuck()",
    );
    const mend = gate.breakBlobs();
    await gate.store.transaction("default", async (tx) =>
      beginClosing(tx, await findRun(tx, run_id), "agent"),
    );
    const passUntil = (subject: RegExp) =>
      gate.clock.until(() => gate.inbox.all(subject).length > 0, 5000);
    await passUntil(/No room for the outputs|Completed/);
    expect((await gate.agent.try("get_results", { run_id })).message).toMatch(
      /^The runtime is closing\. .*no room/,
    );
    const again = await gate.agent.call("open_runtime", { max_minutes: 600, wait_seconds: 0 });
    expect(again.runtime_id).not.toBe(run_id);
    await gate.agent.call("cancel_run", { run_id: again.runtime_id });
    mend();
    await passUntil(/Completed/);
    expect((await gate.agent.peek({ run_id })).files).toContainEqual({ name: "f", bytes: 0 });
  });

  test.each([
    ["keeps its result when its close gets through at the fourth try", 3, 7],
    ["is stopped when its close gets through in no try", Infinity, null],
  ])("%s", async (_name, misses, result) => {
    const gate = await liveGate(FREE);
    const { runtime_id: run_id } = await gate.agent.call("open_runtime", { max_minutes: 600 });
    await cell(gate.agent, "result = 7");
    await gate.stop();
    const files = readdirSync(gate.home.path, { recursive: true, encoding: "utf8" });
    const door = join(
      gate.home.path,
      files.find((it) => it.endsWith(normalize(FOLDER.session)))!,
    );
    const address = readFileSync(door);
    writeFileSync(door, "{}");
    await gate.restart();

    const close = gate.agent.call("close_runtime", { runtime_id: run_id });
    const closing = async () => (await findRun(gate.store.reader("default"), run_id)).closing;
    for (const miss of [1, 2, 3]) {
      await expect.poll(closing).toEqual({ misses: miss });
      if (miss === misses) writeFileSync(door, address);
      gate.clock.advance(5 * SECOND);
    }
    await close;
    const ended = await gate.agent.results({ run_id });
    expect([ended.status, ended.result ?? null]).toEqual(["completed", result]);
  });

  test("warns of the cap that the admin gave, and ends at it", async () => {
    const gate = await liveGate();
    const { agent, clock } = gate;
    const held = await agent.call("open_runtime", { max_minutes: 60, idle_minutes: 60 });
    await gate.admin.approve(held, { max_minutes: 10 });
    // The last 30 s of the cap are the grace after SIGTERM.
    expect((await cell(agent, "open('kept.txt', 'w').write('x')")).seconds_left).toBe(570);
    clock.advance(8 * MINUTE);
    await expect
      .poll(() => agent.events("runtime.closing"))
      .toMatchObject([{ data: { reason: "cap" } }]);
    const late = await agent.try("runtime_execute_code", {
      code: "import time; time.sleep(99)",
      wait_seconds: 0.3,
    });
    expect(late.message).toContain("closes at its cap in 1 min 30 s");

    const waiting = agent.try("runtime_execute_code", { execution_id: late.data.execution_id });
    clock.advance(3 * MINUTE);
    expect((await waiting).message).toContain("closed at its cap of 10 min");
    const { files } = await agent.peek({ run_id: held.runtime_id });
    expect(files.map(({ name }: any) => name)).toEqual(["kept.txt", "runtime.executed.ipynb"]);
  });
});

describeWith("ipykernel and pip", hasKernel && hasPip, "a runtime with a task", () => {
  test("has its requirements, or says why it has not", async () => {
    const { name, url } = await serveWheels();
    const { agent } = await liveGate({ ...FREE, PIP_INDEX_URL: url, PIP_CONFIG_FILE: "/dev/null" });
    const openWith = async (version: string) => {
      const requirements = [`${name}==${version}`];
      const { task_id } = await agent.call("upload_code", { code: "pass", requirements });
      await agent.call("open_runtime", { task_id });
    };
    await openWith("9.9");
    expect((await agent.try("runtime_execute_code", { code: "1" })).message).toMatch(
      /was not run.*Could not install the requirements[^]*from versions: 1\.0/,
    );
    await openWith("1.0");
    expect(await valueOf(agent, `import ${name}; ${name}.version`)).toBe("'1.0'");
  });
});
