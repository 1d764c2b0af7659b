import { afterAll, expect, onTestFinished, test } from "vitest";
import { describeWith } from "../backends/tools.js";
import { ComputerPool } from "../stand-ins/google/colab.js";
import { startGoogle } from "../stand-ins/google/google.js";
import { hasJupyter, JupyterServer } from "../stand-ins/jupyter-server.js";
import { TestClock } from "../support/clock.js";
import { KEYS, TestGate } from "../support/gate.js";
import { cell, hasKernel, notebookOf, valueOf } from "./live.js";

const pool = new ComputerPool();
afterAll(() => pool.close());

async function onColab(settings = {}) {
  const clock = new TestClock();
  const google = await startGoogle({ pool, clock });
  onTestFinished(google.close);
  return { ...google, gate: await TestGate.start({ ...google.settings, ...settings }, clock) };
}

const GATES = {
  local: () => TestGate.start({ COLAB_GATE_LOCAL_SANDBOX: "auto" }),
  async jupyter() {
    const jupyter = await JupyterServer.start();
    onTestFinished(() => jupyter.stop());
    return TestGate.start({ JUPYTER_URL: jupyter.url, JUPYTER_TOKEN: jupyter.token });
  },
  colab: async () => (await onColab({ COLAB_GATE_AUTO_APPROVE_UNITS: "0" })).gate,
};

describeWith("jupyter_server and matplotlib", hasJupyter && hasKernel, "a live runtime", () => {
  test.for(Object.entries(GATES))(
    "builds a report step by step under one approval, through a restart, on %s",
    async ([backend, start]) => {
      const gate = await start();
      const { task_id } = await gate.agent.call("upload_code", {
        code: "raise SystemExit('This is never run.')",
        files: [{ name: "stats.py", text: "SEED = 7" }],
      });
      const asked = { backend, task_id, max_minutes: 20, reason: "A report" };
      const held = await gate.agent.call("open_runtime", asked);
      expect(held.status).toBe("awaiting_approval");
      const { text } = await gate.inbox.waitFor(/Approve\?.*up to 20 min.*: a live runtime/);
      expect(text).toMatch(/the code is not known in advance[^]*After 10 min[^]*SEED = 7/);
      expect(await cell(gate.agent, "early = 1", { wait_seconds: 0 })).toMatchObject({
        status: "awaiting_approval",
        request_id: held.request_id,
      });
      await gate.admin.approve(held);

      const made = await cell(gate.agent, [
        { markdown: "# Heights" },
        {
          code: "import numpy as np, stats\nx = np.random.default_rng(stats.SEED).normal(170, 8, 9999)",
        },
      ]);
      expect(made).toMatchObject({ runtime_id: held.runtime_id, status: "completed" });
      await gate.restart();
      expect(
        await cell(gate.agent, "print(len(x))\nresult = round(x.mean())\nresult"),
      ).toMatchObject({
        status: "completed",
        outputs: [
          { output_type: "stream", name: "stdout", text: "9999\n" },
          { output_type: "execute_result", execution_count: 2, data: { "text/plain": "170" } },
        ],
      });
      const code = "import matplotlib.pyplot as plt\nplt.hist(x); plt.show()";
      const plot = await gate.agent.try("runtime_execute_code", { code });
      expect(plot.images).toMatchObject([{ mimeType: "image/png" }]);
      expect(plot.data.outputs[0].data["image/png"]).toBe("[image 1 of this reply]");
      expect(
        await valueOf(gate.agent, "left_open = open('x.txt', 'w'); left_open.write('170'); early"),
      ).toBe("NameError");

      const closed = await gate.agent.call("close_runtime");
      expect(closed).toMatchObject({
        run_id: held.runtime_id,
        status: "completed",
        result: 170,
        usage: { units: expect.any(Number) },
        files: [
          { name: "plots/cell-004-1.png" },
          { name: "runtime.executed.ipynb" },
          { name: "x.txt", bytes: 3 },
        ],
      });
      expect(closed.released).toBe(backend === "colab" ? true : undefined);
      const { cells } = await notebookOf(gate.url, KEYS.agent, closed.run_id);
      expect(cells.map((each: any) => each.cell_type)).toEqual([
        "markdown",
        "code",
        "code",
        "code",
        "code",
      ]);
      expect(cells[3].outputs[0].data["image/png"].trim()).toBe(plot.images[0]?.data);

      const { events } = await gate.admin.get("/audit?limit=1000");
      const ofType = (wanted: string) => events.filter(({ type }: any) => type === wanted);
      expect(ofType("request.created")).toHaveLength(1);
      const audited = ofType("runtime.executed").flatMap(({ data }: any) => data.cells);
      expect(audited.map((each: any) => each.code ?? each.markdown)).toEqual(
        cells.map((each: any) => each.source),
      );
      await gate.inbox.waitFor(/Completed: a live runtime/, "closed with close_runtime");
    },
  );

  test("on Colab opens on demand, runs a cell once through broken connections, and keeps its cells when the VM goes", async () => {
    const { gate, colab } = await onColab();
    const first = await gate.agent.try("runtime_execute_code", { code: "import time; runs = 0" });
    expect(first.message).toMatch(/no variables from before.*completed/);

    const slow = cell(gate.agent, "runs += 1; print('begun'); time.sleep(1); runs");
    const run = { run_id: first.data.runtime_id };
    await expect.poll(async () => (await gate.agent.peek(run)).stdout).toBe("begun\n");
    colab.expireProxyTokens();
    colab.dropConnections();
    expect((await slow).outputs.at(-1).data).toEqual({ "text/plain": "1" });
    colab.dropConnections();
    expect(await valueOf(gate.agent, "runs += 1; runs")).toBe("2");

    const doomed = gate.agent.try("runtime_execute_code", {
      code: "print('last'); time.sleep(99)",
    });
    await expect.poll(async () => (await gate.agent.peek(run)).stdout).toContain("last");
    await colab.vanish(colab.runtimes()[0]!);
    expect(await doomed).toMatchObject({
      data: { status: "failed", runtime_status: "lost" },
      message: expect.stringMatching(/was lost.*open_runtime gives a new one/),
    });
    expect((await gate.agent.peek(run)).warnings[0]).toMatch(/every cell that was sent/);
    expect((await gate.agent.try("get_results", run)).message).toContain("All that ran is in");
    const { cells } = await notebookOf(gate.url, KEYS.agent, run.run_id);
    expect(cells.map((each: any) => each.source.slice(0, 6))).toEqual([
      "import",
      "runs +",
      "runs +",
      "print(",
    ]);
  });
});
