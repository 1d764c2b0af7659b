import { cpSync, existsSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { expect, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { findRun } from "../../src/runs/lifecycle.js";
import { runs } from "../../src/runs/run.js";
import type { RunStatus } from "../../src/runs/status.js";
import { LowdbStore } from "../../src/store/lowdb/lowdb-store.js";
import { COLLECTIONS } from "../../src/wiring/collections.js";
import { describeWith } from "../backends/tools.js";
import { postForm } from "../support/admin.js";
import { hasPostgres, newDatabase, sql } from "../support/postgres.js";
import { scratchFolder } from "../support/scratch.js";
import { Witness } from "../support/scripts.js";
import { EMBEDDED, install } from "./install.js";

const asAdmin = { COLAB_GATE_ADMIN_KEY: "the-admin-key-of-this-test" };
const refused = (text: string) => ({
  code: expect.toBeOneOf([1, 2]),
  stderr: expect.stringContaining(text),
});

async function putOnDriveWorker(home: string, id: string, status: RunStatus): Promise<void> {
  const store = await LowdbStore.open({
    folder: join(home, "store"),
    collections: COLLECTIONS,
    clock: systemClock,
    log: pino({ enabled: false }),
  });
  await store.transaction("default", async (tx) => {
    const run = await findRun(tx, id);
    await tx.put(runs, { ...run, status, spec: { ...run.spec, backend: "drive" } });
  });
  await store.close();
}

describeWith("PostgreSQL", hasPostgres, "migrate", () => {
  test("moves a home in the middle of its work, which then goes on", async () => {
    const { gate, inbox, settings } = await install(asAdmin, EMBEDDED);
    await gate.serve();
    let agent = await gate.bridge();
    const witness = new Witness();
    const [finished, running, held] = [
      await agent.submit("print('old output')"),
      await agent.submit(witness.code),
      await agent.submit("result = 3"),
    ];
    for (const run of [finished, running]) {
      await postForm((await inbox.waitFor(/Approve/, run.request_id)).link, {
        decision: "approve",
      });
    }
    const results = await agent.results(finished);
    const { link } = await inbox.waitFor(/Approve/, held.request_id);
    await expect.poll(() => witness.starts()).toHaveLength(1);
    await agent.close();

    expect(await gate.run(["migrate"], asAdmin)).toMatchObject(refused("Set DATABASE_URL"));
    const inPostgres = { ...settings, DATABASE_URL: await newDatabase() };
    const shared = { ...inPostgres, COLAB_GATE_BLOBS_FOLDER: scratchFolder() };
    gate.writeSettings(shared);
    expect(await gate.run(["migrate"], asAdmin)).toMatchObject(refused("`colab-gate stop`"));
    await gate.run(["stop"]);
    expect(await gate.run(["serve"])).toMatchObject(refused("Run `colab-gate migrate`"));

    const trail = await gate.run(["audit", "--verify"]);
    expect(await gate.run(["migrate"], asAdmin)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Moved \d+ records[^]*trail is intact[^]*Copied \d+ files/),
    });
    expect(await gate.run(["audit", "--verify"])).toEqual(trail);
    renameSync(join(gate.home, "blobs"), join(scratchFolder(), "blobs"));

    // Another home's server comes first, and must leave the local run to this one.
    const keys = {
      ...asAdmin,
      COLAB_GATE_AGENT_KEY: gate.key("agent"),
      COLAB_GATE_DRAIN_SECONDS: "0",
    };
    const { gate: other } = await install({ ...shared, ...keys, COLAB_GATE_PORT: "0" }, EMBEDDED);
    await other.serve();
    expect((await other.run(["status"])).stdout).toMatch(/Other server .* away/);
    await other.run(["stop"]);

    await gate.serve();
    agent = await gate.bridge();
    expect(await agent.results(finished)).toEqual({ ...results, deliveries: expect.any(Array) });
    witness.letGo();
    await postForm(link, { decision: "approve" });
    expect(await agent.results(running)).toMatchObject({ status: "completed", result: "done" });
    expect(await agent.results(held)).toMatchObject({ status: "completed", result: 3 });
    await inbox.waitFor(/Completed/, running.run_id);
    expect(witness.starts()).toHaveLength(1);
    expect((await gate.run(["doctor"])).stdout).toMatch(
      /ok +database +PostgreSQL \d+[^]*warning +database +PostgreSQL's fsync is off/,
    );
  });

  test("finishes a move that was cut short, and lets no home use the wrong store", async () => {
    const { gate, settings } = await install(asAdmin, EMBEDDED);
    await gate.serve();
    const { run_id } = await (await gate.bridge()).submit("result = 1");
    await gate.run(["stop"]);
    const { gate: twin } = await install(asAdmin, EMBEDDED);
    const [url, otherUrl] = [await newDatabase(), await newDatabase()];
    const inPostgres = { ...asAdmin, DATABASE_URL: url };
    await putOnDriveWorker(gate.home, run_id, "running");
    expect(await gate.run(["migrate"], inPostgres)).toMatchObject(refused("on a Drive worker"));
    await putOnDriveWorker(gate.home, run_id, "awaiting_approval");
    expect((await gate.run(["migrate"], inPostgres)).code).toBe(0);

    const retired = join(
      gate.home,
      readdirSync(gate.home).find((name) => name.startsWith("store"))!,
    );
    cpSync(retired, join(twin.home, "store"), { recursive: true });
    renameSync(retired, join(gate.home, "store"));
    expect(await gate.run(["serve"])).toMatchObject(refused("was cut short"));
    expect((await gate.run(["migrate"], inPostgres)).code).toBe(0);
    expect(await sql(url, "select from colab_gate.runs")).toHaveLength(1);
    expect((await gate.run(["migrate"], inPostgres)).stdout).toContain("nothing to move");

    expect(await gate.run(["serve"])).toMatchObject(refused("DATABASE_URL is not set"));
    gate.writeSettings({ ...settings, DATABASE_URL: otherUrl });
    expect(await gate.run(["serve"])).toMatchObject(refused("another database"));

    await twin.serve();
    await twin.run(["pause"], asAdmin);
    await twin.run(["stop"]);
    expect(await twin.run(["migrate"], inPostgres)).toMatchObject(refused("has records already"));
    expect(["store", "database.id"].map((name) => existsSync(join(twin.home, name)))).toEqual([
      true,
      false,
    ]);
  });
});
