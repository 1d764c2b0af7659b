import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { DAY, HOUR } from "../../src/base/clock.js";
import { FREE, KEYS, PRICED, TestGate } from "../support/gate.js";
import { Witness } from "../support/scripts.js";

const get = (gate: TestGate, path: string, key = KEYS.agent): Promise<Response> =>
  fetch(`${gate.url}/runs/${path}`, { headers: { authorization: `Bearer ${key}` } });

const ODD_NAME = "out/ré sumé #1 100%25.html";
const PAGE = "<script>alert(1)</script>";
const WRITER = `
import os, sys
os.mkdir("out")
open(${JSON.stringify(ODD_NAME)}, "w").write(${JSON.stringify(PAGE)})
open("empty", "w").close()
for line in range(60_000):
    print(f"line {line}")
print("trouble", file=sys.stderr)
`;

describe("a run's routes", () => {
  test("give its files and logs whole, as attachments, to the agent key only", async () => {
    const gate = await TestGate.start(FREE);
    const { run_id } = await gate.agent.results(await gate.agent.submit(WRITER));

    expect(await (await get(gate, `${run_id}/files`)).json()).toEqual({
      status: "completed",
      files: [
        { name: "empty", bytes: 0, sha256: createHash("sha256").digest("hex") },
        { name: ODD_NAME, bytes: 25, sha256: createHash("sha256").update(PAGE).digest("hex") },
      ],
    });
    const file = await get(gate, `${run_id}/files/${encodeURIComponent(ODD_NAME)}`);
    expect(await file.text()).toBe(PAGE);
    expect(Object.fromEntries(file.headers)).toMatchObject({
      "content-type": "application/octet-stream",
      "content-disposition":
        "attachment; filename*=UTF-8''r%c3%a9%20sum%c3%a9%20%231%20100%2525.html",
      "x-content-type-options": "nosniff",
    });
    expect(await (await get(gate, `${run_id}/files/empty`)).text()).toBe("");

    const stdout = Array.from({ length: 60_000 }, (_, line) => `line ${line}\n`).join("");
    const log = async (path: string) => (await get(gate, `${run_id}/logs/${path}`)).text();
    expect(await (await get(gate, run_id)).json()).toMatchObject({
      status: "completed",
      log_bytes: { stdout: stdout.length, stderr: 8 },
    });
    expect(await log("stdout")).toBe(stdout);
    expect(await log("stdout?offset=300000")).toBe(stdout.slice(300_000));
    expect(await log("stderr")).toBe("trouble\n");
    expect(await log("stderr?offset=99")).toBe("");

    for (const path of ["", "/files", "/files/empty", "/logs/stdout"]) {
      expect((await get(gate, run_id + path, KEYS.admin)).status).toBe(401);
      expect((await get(gate, `run_0${path}`)).status).toBe(404);
    }
    for (const path of ["files/job.py", "files/..%2F..%2Fadmin.key", "logs/stdoutx", "logs/x"]) {
      expect((await get(gate, `${run_id}/${path}`)).status).toBe(404);
    }
    expect((await get(gate, `${run_id}/logs/stdout?offset=-1`)).status).toBe(400);
  });
});

describe("the report of spending", () => {
  test("counts a run on the day that it ended, in this month only, apart from what is reserved", async () => {
    const gate = await TestGate.start({
      ...PRICED,
      COLAB_GATE_RATES: "local/cpu=6,local/big=60",
      COLAB_GATE_BUDGET_UNITS_PER_MONTH: "10",
    });
    const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);
    const run = async (hardware: string) =>
      gate.agent.results(await gate.agent.submit("pass", { hardware, max_minutes: 0.2 }));
    const today = new Date(gate.clock.now());
    const nextMonth = Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 2);
    gate.clock.advance(nextMonth - HOUR - gate.clock.now());
    await run("cpu");
    const held = await gate.agent.submit("pass", { max_minutes: 5 });

    gate.clock.advance(2 * HOUR);
    await gate.admin.approve(held);
    const first = (await gate.agent.results(held)).usage;
    gate.clock.advance(DAY);
    const second = (await run("big")).usage;
    await gate.agent.submit(new Witness().code, { max_minutes: 2 });

    expect(await gate.admin.get("/spend")).toMatchObject({
      is_estimate: true,
      today: { units: second.units },
      month: { units: expect.closeTo(first.units + second.units, 6) },
      reserved: { units: 0.2 },
      budgets: [
        { period: "month", left_units: expect.closeTo(9.8 - first.units - second.units, 6) },
      ],
      by_day: [
        { day: dayOf(nextMonth), runs: 1, ...first },
        { day: dayOf(nextMonth + DAY), runs: 1, ...second },
      ],
      by_hardware: expect.arrayContaining([
        { backend: "local", hardware: "big", runs: 1, ...second },
        { backend: "local", hardware: "cpu", runs: 1, ...first },
      ]),
    });
  });
});
