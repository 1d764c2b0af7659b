import { renameSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { DAY, MINUTE } from "../../src/base/clock.js";
import { postForm } from "../support/admin.js";
import { KEYS, PRICED, TestGate } from "../support/gate.js";
import { filesHolding } from "../support/scratch.js";
import { Witness } from "../support/scripts.js";
import { consoleLink, signIn } from "./fixture.js";

describe("the console's sign-in", () => {
  test("takes a link that works once and soon, and opening it uses nothing up", async () => {
    const gate = await TestGate.start();
    const redeem = async (link: string) =>
      (await fetch(link, { method: "POST", redirect: "manual" })).status;
    const [link, late] = [await consoleLink(gate), await consoleLink(gate)];
    expect((await fetch(link)).headers.get("set-cookie")).toBeNull();
    expect((await Promise.all([redeem(link), redeem(link)])).sort((a, b) => a - b)).toEqual([
      303, 404,
    ]);
    gate.clock.advance(10 * MINUTE);
    expect(await redeem(late)).toBe(404);

    const headers = { authorization: `Bearer ${KEYS.agent}` };
    expect((await fetch(`${gate.url}/api/console-links`, { method: "POST", headers })).status).toBe(
      401,
    );
    const cookie = `colab-gate-${new URL(gate.url).port}=${(await consoleLink(gate)).split("/").at(-1)}`;
    for (const path of ["/", "/console/runs", "/console/spending/runs.csv"])
      expect((await fetch(gate.url + path, { headers: { ...headers, cookie } })).status).toBe(401);
  });

  test("lasts through a restart, until sign-out or for two weeks, and is stored nowhere", async () => {
    const gate = await TestGate.start();
    const [first, second] = [await signIn(gate), await signIn(gate)];
    expect(first.setCookie).toMatch(/HttpOnly; SameSite=Lax/);
    await gate.restart();
    expect(filesHolding(gate.home.path, first.cookie.split("=")[1]!)).toEqual([]);
    await first.post("/console/sign-out");
    expect([(await first.get("/")).status, (await second.get("/")).status]).toEqual([401, 200]);
    gate.clock.advance(14 * DAY);
    expect((await second.get("/")).status).toBe(401);
  });

  test("promise 1: no form of another site or another sign-in decides", async () => {
    const gate = await TestGate.start();
    const held = await gate.agent.submit("pass");
    const [own, other] = [await signIn(gate), await signIn(gate)];
    const path = `/console/requests/${held.request_id}`;
    const decision = "approve";
    const refused = [
      await own.post(path, { decision, csrf: "" }),
      await own.post(path, { decision, csrf: other.csrf }),
      await own.post(path, { decision }, { origin: "https://example.com" }),
    ];
    expect(refused.map(({ status }) => status)).toEqual([403, 403, 403]);
    await own.get(`${path}?decision=approve&csrf=${own.csrf}`);
    expect((await gate.agent.peek(held)).status).toBe("awaiting_approval");
    expect(await own.text("/console/runs")).toContain("Not decided yet");
    expect((await own.post(path, { decision })).status).toBe(303);
    expect(await gate.agent.results(held)).toMatchObject({ decided_by: "the console" });
  });
});

test("runs are filtered, paged and exported, with an agent's text as text", async () => {
  const gate = await TestGate.start(PRICED);
  const { text, get } = await signIn(gate);
  await gate.admin.send("POST", "/pause");
  const agent = await gate.agentIn("=cmd|<b>");
  const task_id = await agent.upload("n = 0", "=1+1.py");
  const ids = [];
  for (let n = 0; n < 27; n++) {
    const args = { task_id, execution_params: { n }, max_minutes: 0.1 };
    ids.unshift((await agent.call("run_calculation", args)).run_id);
  }
  await agent.call("cancel_run", { run_id: ids[3] });
  const listed = (page: string) =>
    [...page.matchAll(/console\/runs\/(run_\w+)"/g)].map(([, id]) => id);

  const first = await text("/console/runs");
  const [, older = ""] = /rel="next" href="\.\.(.*?)"/.exec(first) ?? [];
  const second = await text(older);
  expect([...listed(first), ...listed(second)]).toEqual(ids);
  expect(second).not.toContain("Older");
  expect(listed(await text("/console/runs?status=cancelled"))).toEqual([ids[3]]);
  expect(await text(`/console/runs/${ids[0]}`)).toContain("=cmd|&lt;b&gt;");
  expect((await get("/console/runs/run_none")).status).toBe(404);
  for (const path of ["/console/none", "/console/runs?after=none"])
    expect(await text(path)).toMatch(/has no such page.*the menu/);
  for (const path of ["/console", "/console/"]) expect((await get(path)).url).toBe(`${gate.url}/`);

  const lines = (await text("/console/spending/runs.csv")).trim().split("\n");
  expect(lines).toHaveLength(28);
  expect(lines[4]).toMatch(/^run_\w+,[^,]+,[^,]+,cancelled,'=1\+1\.py,local,cpu,0,0,0,,'=cmd/);
});

test("a sweep under a budget is counted once, and shows a large result and a plea for time", async () => {
  const gate = await TestGate.start({ ...PRICED, COLAB_GATE_RATES: "local/cpu=600" });
  const { agent } = gate;
  const { text } = await signIn(gate);
  const wanted = { units: 200, hours: 8, hardware: "local/cpu", reason: "Tune" };
  await gate.admin.approve(await agent.call("request_budget", wanted));
  const witness = new Witness();
  const code = `n = 0\nif n == 1:\n    result = {"loss": 0.25, "all": list(range(999))}\nelse:${witness.code.replaceAll("\n", "\n    ")}`;
  const sweep = await agent.submit(code, { max_minutes: 10, sweep: [{ n: 1 }, { n: 2 }] });
  const page = () => text(`/console/runs/${sweep.run_id}`);
  await expect.poll(page, { timeout: 30_000 }).toMatch(/>completed<[^]*>running</);
  expect(await page()).toMatch(/loss&quot;:0.25} \([\d.]+ KiB in all\)/);

  const overview = await text("/");
  const [ofSweep, ofBudget] = [...overview.matchAll(/([\d.]+) units?(?: \(.*?\))? so far/g)].map(
    ([, units]) => Number(units),
  );
  expect(ofSweep).toBeGreaterThan(0);
  expect(ofBudget).toBe(ofSweep);
  expect(overview).toContain("each with a cap of 10 min");

  const [, run_id] = [...(await page()).matchAll(/runs\/(run_\w+)"/g)].at(-1)!;
  const more = await agent.call("extend_run", { run_id, minutes: 60, wait_seconds: 0 });
  const link = `requests/${more.request_id}">Decide on more time`;
  expect(await text(`/console/runs/${run_id}`)).toContain(link);
  await gate.admin.decide(more, { decision: "deny" });
  expect(await text(`/console/runs/${run_id}`)).not.toContain(link);
});

test("an undelivered message is shown, and Retry sends it", async () => {
  const gate = await TestGate.start();
  const { text, post } = await signIn(gate);
  gate.inbox.refuse = () => ({ code: 550, text: "The mailbox is full" });
  await gate.agent.submit("pass");
  await expect.poll(() => text("/console/health")).toContain("The mailbox is full");
  gate.inbox.refuse = () => undefined;
  await post(/action="\.\.([^"]+retry)"/.exec(await text("/console/health"))![1]!);
  await gate.inbox.waitFor(/Approve\?/);
  await expect.poll(() => text("/console/health")).toContain("Every message has been delivered");
});

test("while the code cannot be read, a request's pages offer only a denial, and show its outcome", async () => {
  const gate = await TestGate.start();
  const { text, post } = await signIn(gate);
  const byLink = await gate.agent.submit("pass");
  const { link } = await gate.inbox.waitFor(/Approve\?/);
  const byConsole = await gate.agent.submit("print(1)");
  const path = `/console/requests/${byConsole.request_id}`;
  const pages = async () => [await (await fetch(link!)).text(), await text(path)];
  const choices = (page: string) =>
    [...page.matchAll(/"decision" value="(\w+)"/g)].map((it) => it[1]);
  expect((await pages()).map(choices)).toEqual([
    ["approve", "deny"],
    ["approve", "deny"],
  ]);

  renameSync(gate.home.blobs, `${gate.home.blobs}-away`);
  expect((await pages()).map(choices)).toEqual([["deny"], ["deny"]]);
  expect(await postForm(link, { decision: "deny" })).toMatchObject({
    status: 200,
    html: expect.stringContaining("Denied by"),
  });
  await post(path, { decision: "deny" });
  for (const page of await pages()) expect(page).toMatch(/Denied by.*cannot be read just now/s);
  expect((await gate.agent.peek(byLink)).status).toBe("denied");
  expect((await gate.admin.get(`/requests/${byConsole.request_id}`)).is_whole).toBe(false);
});
