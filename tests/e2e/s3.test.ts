import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../src/base/clock.js";
import { runs } from "../../src/runs/run.js";
import { describeWith } from "../backends/tools.js";
import { signIn } from "../console/fixture.js";
import { ComputerPool } from "../stand-ins/google/colab.js";
import { startGoogle } from "../stand-ins/google/google.js";
import { hasJupyter } from "../stand-ins/jupyter-server.js";
import { TestClock } from "../support/clock.js";
import { FREE, TestGate } from "../support/gate.js";
import { linkTo } from "../support/link.js";
import { filesHolding, scratchFolder } from "../support/scratch.js";
import { Witness } from "../support/scripts.js";
import { hasSeaweed, newBucket } from "../support/seaweed.js";
import { EMBEDDED, install } from "./install.js";

/** No text of its outputs is in the code. */
const MAKES = `open("model.txt", "w").write("wei" + "ghty")\nprint("prin" + "ted")\nresult = 42`;

async function behindLink(settings: Record<string, string>, clock?: TestClock) {
  const bucket = await newBucket();
  const link = await linkTo(bucket.S3_ENDPOINT);
  const gate = await TestGate.start({ ...settings, ...bucket, S3_ENDPOINT: link.url }, clock);
  const running = async (witness: Witness, args = {}) => {
    const run = await gate.agent.submit(`${witness.code}\n${MAKES}`, args);
    await expect.poll(async () => (await gate.agent.peek(run)).stdout).toBe("before\n");
    return run;
  };
  const told = async ({ run_id }: { run_id: string }) =>
    (await gate.agent.try("get_results", { run_id })).message;
  return { gate, link, running, told };
}

describeWith("SeaweedFS", hasSeaweed, "a server with its blobs in S3", () => {
  beforeAll(async () => {
    await newBucket();
  });

  test("runs code, is checked by doctor, and is saved and restored into another place", async () => {
    const bucket = await newBucket();
    const { gate } = await install({ ...FREE, ...bucket });
    await gate.serve();
    const run = await (await gate.agent()).submit(MAKES, { wait_seconds: 50 });
    expect(run).toMatchObject({ status: "completed", result: 42, stdout: "printed\n" });
    expect(existsSync(join(gate.home, "blobs/default"))).toBe(false);
    const doctor = await gate.run(["doctor"]);
    expect(doctor.stdout).toMatch(/ok +blobs +A test file was written, read and removed in s3:/);
    expect(doctor.stderr).toBe("");

    const asAdmin = { COLAB_GATE_ADMIN_KEY: gate.key("admin") };
    const file = join(scratchFolder(), "gate.tar.gz");
    await gate.run(["stop"]);
    expect(await gate.run(["backup", file], asAdmin)).toMatchObject({ code: 0, stderr: "" });
    expect(String(gunzipSync(readFileSync(file)))).toContain("weighty");
    expect(filesHolding(join(gate.home, "logs"), bucket.AWS_SECRET_ACCESS_KEY)).toEqual([]);

    const { gate: other, settings } = await install(bucket, EMBEDDED);
    expect((await other.run(["restore", file], asAdmin)).stderr).toContain(
      "another colab-gate store",
    );
    other.writeSettings({ ...settings, ...(await newBucket()) });
    expect(await other.run(["restore", file], asAdmin)).toMatchObject({ code: 0 });
    await other.serve();
    const read = { run_id: run.run_id, file: "model.txt" };
    expect(await (await other.agent()).call("get_results", read)).toMatchObject({
      content: "weighty",
    });
  });

  test("keeps what a run makes during an outage, through a restart too", async () => {
    const witness = new Witness();
    const { gate, link, running, told } = await behindLink(FREE);
    const run = await running(witness);
    link.cut();
    witness.letGo();
    expect(await gate.agent.try("upload_code", { code: "pass", filename: "a.py" })).toMatchObject({
      error: "storage_failed",
      message: expect.stringContaining("S3 bucket does not answer"),
    });
    expect(await told(run)).toMatch(
      `${run.run_id} is running, but its logs and outputs cannot be read`,
    );
    await gate.clock.until(() => gate.inbox.all(/S3 does not take the outputs/)[0]);

    await gate.restart();
    const { checks } = (await gate.admin.send("POST", "/checks")).body;
    expect(checks).toContainEqual(expect.objectContaining({ part: "blobs", outcome: "failed" }));
    link.mend();
    await gate.clock.until(async () => (await gate.agent.peek(run)).status !== "running");
    expect(await gate.agent.peek(run)).toMatchObject({
      status: "completed",
      result: 42,
      stdout: "before\nafter\nprinted\n",
      files: [{ name: "model.txt", bytes: 7 }],
    });
    expect(witness.starts()).toHaveLength(1);
  });

  test("cancels a run during an outage", async () => {
    const { gate, link, running, told } = await behindLink(FREE);
    const { run_id } = await running(new Witness());
    link.cut();
    const cancelling = gate.agent.call("cancel_run", { run_id });
    await gate.clock.until(async () => (await told({ run_id })).includes("is cancelled"));
    await cancelling;
    const page = await (await signIn(gate)).text(`/console/runs/${run_id}`);
    expect(page).toMatch(/cancelled.*logs and files cannot be read just now/is);
    link.mend();
    expect(await gate.agent.peek({ run_id })).toMatchObject({
      status: "cancelled",
      stdout: "before\n",
    });
  });

  test("has `wait` and `logs --follow` ride out an outage", async () => {
    const [bucket, witness] = [await newBucket(), new Witness()];
    const link = await linkTo(bucket.S3_ENDPOINT);
    const { gate } = await install({ ...FREE, ...bucket, S3_ENDPOINT: link.url });
    await gate.serve();
    const agent = await gate.agent();
    const ended = await agent.submit(MAKES, { wait_seconds: 50 });
    const { run_id } = await agent.submit(witness.code);
    await expect.poll(() => witness.starts()).toHaveLength(1);
    const follower = gate.spawn(["logs", "--follow", run_id]);
    await once(follower.stdout!, "data");
    await gate.run(["stop"]);
    link.cut();
    await gate.serve();
    const ofEnded = [["wait"], ["logs", "--follow"]].map((it) => gate.spawn([...it, ended.run_id]));
    const said = ["", "", ""];
    const ends = [follower, ...ofEnded].map(async (child, index) => {
      child.stderr!.on("data", (part) => (said[index] += part));
      return (await once(child, "exit"))[0];
    });
    witness.letGo();
    await expect.poll(() => said.filter((it) => /S3 bucket.*Waiting/.test(it))).toHaveLength(3);
    link.mend();
    expect(await Promise.all(ends)).toEqual([0, 0, 0]);
  });

  test("says in a budget's summary that its results cannot be shown", async () => {
    const { gate, link } = await behindLink({});
    const wanted = { units: 1, hours: 1, hardware: "local", reason: "Night" };
    const budget = await gate.agent.call("request_budget", wanted);
    await gate.admin.approve(budget);
    await gate.agent.submit(MAKES, { wait_seconds: 50 });
    link.cut();
    await gate.agent.call("cancel_request", { request_id: budget.request_id });
    const { text } = await gate.inbox.waitFor(/Summary of a budget: 1 run/);
    expect(text).toMatch(/The results cannot be shown[^]*S3 bucket/);
  });

  test("takes an outage for no loss: not of a named task's file, nor of a sweep's results", async () => {
    const { gate, link } = await behindLink(FREE);
    const { agent, inbox } = gate;
    mkdirSync(join(gate.home.tasks, "fit"), { recursive: true });
    writeFileSync(join(gate.home.tasks, "fit", "main.py"), "n = 0\nresult = n");
    inbox.refuse = () => ({ code: 451, text: "Later" });
    const asked = { task_id: "fit", sweep: [{ n: 1 }, { n: 2 }], wait_seconds: 50 };
    const { run_id } = await agent.call("run_calculation", asked);
    await expect
      .poll(async () => (await agent.peek({ run_id })).deliveries?.[0].status)
      .toBe("retrying");
    link.cut();
    inbox.refuse = () => undefined;
    const answers = await Promise.all([
      agent.try("run_calculation", { task_id: "fit" }),
      agent.try("get_results", { run_id }),
    ]);
    expect(answers.map(({ error }) => error)).toEqual(["storage_failed", "storage_failed"]);
    expect(answers[0].message).not.toContain("tasks folder");
    await gate.clock.until(() => inbox.all(/Completed/, "Its results cannot be shown")[0]);
  });

  test("holds a report back until the run's outputs can be read", async () => {
    const { gate, link } = await behindLink({ ...FREE, COLAB_GATE_NOTIFY_ALLOW: "@example.org" });
    const { agent, inbox, clock } = gate;
    const task_id = await agent.upload(MAKES, "job.py");
    const when = { interval_seconds: 3600, max_occurrences: 1 };
    await agent.call("schedule_calculation", { task_id, ...when, report_to: "rita@example.org" });
    inbox.refuse = () => ({ code: 451, text: "Later" });
    clock.advance(HOUR);
    const { text } = await signIn(gate);
    const undelivered = () => text("/console/health");
    await expect.poll(undelivered).toMatch(/rita@example.org[^]*Later/);
    link.cut();
    inbox.refuse = () => undefined;
    const reports = () => inbox.all(/Report/);
    const isHeld = async () => /rita@example.org[^]*S3 bucket/.test(await undelivered());
    await clock.until(async () => reports().length > 0 || (await isHeld()));
    link.mend();
    await clock.until(() => reports()[0]);
    expect(reports()[0]?.text).toContain("printed");
  });

  describeWith("Jupyter", hasJupyter, "on Colab", () => {
    const pool = new ComputerPool();
    afterAll(() => pool.close());

    test("cancels a lost run whose restart waits for the bucket", async () => {
      const [clock, witness] = [new TestClock(), new Witness()];
      const google = await startGoogle({ pool, clock });
      onTestFinished(google.close);
      const { gate, link, running, told } = await behindLink(google.settings, clock);
      const { run_id } = await running(witness, { hardware: "cpu", max_restarts: 1 });
      link.cut();
      await google.colab.vanish(google.colab.runtimes()[0]!);
      const stored = () => gate.store.reader("default").get(runs, run_id);
      await clock.until(async () => (await stored())?.ending, SECOND);
      const cancelling = gate.agent.try("cancel_run", { run_id });
      await clock.until(async () => !(await told({ run_id })).includes("is running"), SECOND);
      await cancelling;
      expect(await told({ run_id })).toContain("is lost");
      expect(google.colab.created).toHaveLength(1);
    });

    test("takes no VM during an outage, and keeps none past its cap", async () => {
      const [clock, witness] = [new TestClock(), new Witness()];
      const google = await startGoogle({ pool, clock });
      onTestFinished(google.close);
      const { gate, link, told } = await behindLink(google.settings, clock);
      const run = await gate.agent.submit(witness.code, { hardware: "a100", max_minutes: 10 });
      await gate.inbox.waitFor(/Approve\?/);
      link.cut();
      await gate.admin.approve(run);
      await expect.poll(() => told(run)).toMatch(/queued.*S3 bucket does not answer/);
      expect(google.colab.created).toEqual([]);

      link.mend();
      clock.advance(30 * SECOND);
      await expect.poll(async () => (await gate.agent.peek(run)).stdout).toBe("before\n");
      link.cut();
      witness.letGo();
      await clock.until(async () => /is running/.test(await told(run)) === false, MINUTE);
      expect(google.colab.runtimes()).toEqual([]);
      await gate.inbox.waitFor(/./, "Its outputs cannot be shown");
    });
  });
});
