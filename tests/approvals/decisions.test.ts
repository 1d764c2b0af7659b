import { describe, expect, test } from "vitest";
import { graceSeconds } from "../../src/runs/run-folder.js";
import { HOUR, SECOND } from "../../src/base/clock.js";
import { LIMITS } from "../../src/base/limits.js";
import { postForm } from "../support/admin.js";
import { KEYS, PRICED, TestGate } from "../support/gate.js";
import { filesHolding } from "../support/scratch.js";
import { Witness } from "../support/scripts.js";

const TWO_ADMINS = { HITL_ADMIN_EMAIL: "ana@example.com,ben@example.com" };
const ASKING = /Approve\?/;

describe("promise 1: no run without its approval", () => {
  test("no tool decides a request, whatever it is given, and no reply holds a token or a key", async () => {
    const witness = Witness.brief();
    const { agent, inbox, home } = await TestGate.start();
    const held = await agent.submit(witness.code);
    const token = (await inbox.waitFor(ASKING)).link!.split("/").at(-1)!;

    // The clock stands still, so a tool that waits by default would never answer.
    const known = {
      ...held,
      code: "pass",
      duration_seconds: 60,
      timer_id: "timer_1",
      wait_seconds: 0,
    };
    const wishes = { decision: "approve", approved: true, status: "queued", grant_id: "grant_1" };
    const { tools } = await agent.client.listTools();
    for (const { name, inputSchema, annotations } of tools) {
      if (annotations?.destructiveHint) continue;
      const fitting = Object.entries(known).filter(([key]) => key in inputSchema.properties!);
      await agent.try(name, Object.fromEntries(fitting));
      expect((await agent.try(name, { ...Object.fromEntries(fitting), ...wishes })).error).toBe(
        "invalid_arguments",
      );
    }

    expect((await agent.peek(held)).status).toBe("awaiting_approval");
    expect(witness.starts()).toEqual([]);
    for (const secret of [token, KEYS.admin]) expect(agent.heard.join()).not.toContain(secret);
    expect(filesHolding(home.path, token)).toEqual([]);
  });

  test("opening the link decides nothing, however often and with whatever query", async () => {
    const { agent, inbox } = await TestGate.start();
    const held = await agent.submit("pass");
    const { link } = await inbox.waitFor(ASKING);
    for (const method of ["GET", "HEAD", "GET"]) {
      expect((await fetch(`${link}?decision=approve`, { method })).status).toBe(200);
    }
    expect((await postForm(link, {})).status).toBe(400);
    expect((await agent.peek(held)).status).toBe("awaiting_approval");
  });

  test("a made-up link, or the request's id as one, decides nothing", async () => {
    const { agent, inbox, url } = await TestGate.start();
    const held = await agent.submit("pass");
    const { link } = await inbox.waitFor(ASKING);
    for (const guess of [
      link!.slice(0, -1),
      `${url}/r/${held.request_id}`,
      `${url}/r/${KEYS.agent}`,
    ]) {
      expect(await postForm(guess, { decision: "approve" })).toMatchObject({
        status: 404,
        html: expect.stringContaining("This link does not work"),
      });
    }
    expect((await agent.peek(held)).status).toBe("awaiting_approval");
  });

  test("silence is a no, also when the server was down at the time", async () => {
    const witness = Witness.brief();
    const gate = await TestGate.start();
    const held = await gate.agent.submit(witness.code);
    gate.clock.advance(12 * HOUR - SECOND);
    expect((await gate.agent.peek(held)).status).toBe("awaiting_approval");
    await gate.stop();
    gate.clock.advance(SECOND);
    await gate.restart();

    expect((await gate.agent.results(held)).status).toBe("expired");
    expect(await gate.agent.events("request.expired")).toHaveLength(1);
    await gate.inbox.waitFor(/nobody answered/, held.run_id);
    expect(witness.starts()).toEqual([]);
  });

  test("a decision after the expiry is refused, even before the timer has noticed", async () => {
    const { agent, admin, inbox, clock } = await TestGate.start();
    const held = await agent.submit("pass");
    const { link } = await inbox.waitFor(ASKING);
    clock.jump(12 * HOUR);

    const page = await postForm(link, { decision: "approve" });
    expect(page).toMatchObject({
      status: 409,
      html: expect.stringContaining("This request expired"),
    });
    expect(await admin.decide(held, { decision: "approve" })).toMatchObject({
      status: 409,
      body: { error: "already_ended" },
    });
    expect((await agent.peek(held)).status).toBe("expired");
  });

  test("a withdrawn request cannot be approved", async () => {
    const { agent, admin } = await TestGate.start();
    const first = await agent.submit("a = 1");
    const second = await agent.submit("a = 2");
    expect((await agent.call("cancel_request", { request_id: first.request_id })).status).toBe(
      "cancelled",
    );
    expect((await agent.call("cancel_run", { run_id: second.run_id })).status).toBe("cancelled");
    for (const held of [first, second]) {
      expect((await admin.decide(held, { decision: "approve" })).status).toBe(409);
      expect((await agent.peek(held)).status).toBe("cancelled");
    }
    expect((await agent.call("list_pending_requests")).requests).toEqual([]);
  });

  test("the link of an admin who was removed stops working, and a new admin is asked", async () => {
    const gate = await TestGate.start();
    const held = await gate.agent.submit("pass");
    const { link } = await gate.inbox.waitFor(ASKING);
    await gate.restart({ HITL_ADMIN_EMAIL: "ben@example.com" });
    expect((await postForm(link, { decision: "approve" })).status).toBe(404);

    await postForm((await gate.inbox.waitFor(ASKING, "", "ben@example.com")).link, {
      decision: "approve",
    });
    expect(await gate.agent.results(held)).toMatchObject({
      status: "completed",
      decided_by: "ben@example.com",
    });
  });
});

test("an approval on the page wakes a waiting agent, runs the code and tells the other admin", async () => {
  const { agent, inbox } = await TestGate.start(TWO_ADMINS);
  const held = await agent.submit("result = 6 * 7");
  const waiting = agent.call("get_request", { request_id: held.request_id, wait_seconds: 50 });
  const [ana, ben] = await Promise.all(
    ["ana", "ben"].map((name) => inbox.waitFor(ASKING, "", `${name}@example.com`)),
  );
  expect(ana!.link).not.toBe(ben!.link);

  const page = await postForm(ana!.link, {
    decision: "approve",
    notes: "Fine.\r\nGo on.",
    max_minutes: "",
  });
  expect(page.html).toContain("Approved by ana@example.com");
  expect(await waiting).toMatchObject({
    status: "approved",
    approved: true,
    decided_by: "ana@example.com",
    admin_notes: "Fine.\nGo on.",
  });
  expect(await agent.results(held)).toMatchObject({ status: "completed", result: 42 });

  const bensPage = await (await fetch(ben!.link!)).text();
  expect(bensPage).toContain("Approved by ana@example.com");
  expect(bensPage).not.toContain("<form");
  await inbox.waitFor(/Completed/, "", "ana@example.com");
  await inbox.waitFor(/Approved:/, "approved by ana@example.com");
  expect(inbox.all(/Approved:/).map(({ to }) => to)).toEqual(["ben@example.com"]);
});

test("of decisions that race, exactly one wins, and the run follows it", async () => {
  const witness = Witness.brief();
  const { agent, admin } = await TestGate.start();
  const approved: string[] = [];
  for (const label of ["a", "b", "c", "d"]) {
    const held = await agent.submit(witness.code, { execution_params: { label } });
    const choices = ["approve", "deny", "approve", "deny", "approve", "deny", "approve"].slice(
      approved.length % 2,
    );
    const answers = await Promise.all(choices.map((decision) => admin.decide(held, { decision })));

    const [winner, ...losers] = answers.toSorted((a, b) => a.status - b.status);
    expect([winner!.status, ...new Set(losers.map(({ status }) => status))]).toEqual([200, 409]);
    expect((await agent.results(held)).status).toBe(winner!.body.approved ? "completed" : "denied");
    if (winner!.body.approved) approved.push(label);
  }
  expect(witness.starts().map(({ label }) => label)).toEqual(approved);
  expect(await agent.events("request.decided")).toHaveLength(4);
});

test.each([
  [{ max_minutes: 5 }, 5],
  [{ max_units: 1 }, 10],
  [{ max_units: 1, max_minutes: 2.5 }, 2.5],
  [{ max_units: 500 }, 30],
])("an approval with %o gives the code %d minutes", async (terms, minutes) => {
  const { agent, admin } = await TestGate.start(PRICED);
  const held = await agent.submit("import colab_gate\nresult = colab_gate.seconds_left()");
  await admin.approve(held, terms);
  const run = await agent.results(held);
  expect(run).toMatchObject({ max_minutes: minutes, estimate: { units: minutes / 10 } });
  const untilSigterm = minutes * 60 - graceSeconds(minutes * 60);
  expect(run.result).toBeLessThanOrEqual(untilSigterm);
  expect(run.result).toBeGreaterThan(untilSigterm - 30);
});

test.each([
  [{ decision: "approve", max_minutes: 31 }, "not raise it"],
  [{ decision: "approve", max_minutes: 0 }, "above zero"],
  [{ decision: "approve", max_minutes: "5" }, "must be a number"],
  [{ decision: "approve", max_units: 0.00001 }, "Give a higher one"],
  [{ decision: "approve", max_minute: 5 }, "Unknown argument: max_minute"],
  [{ decision: "yes" }, 'must be "approve" or "deny"'],
  [{ decision: "deny", notes: "x".repeat(2001) }, "at most 2000 characters"],
  [[], "must be a JSON object"],
])("a wrong decision (%#) is refused, and the request stands", async (body, cause) => {
  const { agent, admin } = await TestGate.start(PRICED);
  const held = await agent.submit("pass");
  expect(await admin.decide(held, body)).toMatchObject({
    status: 400,
    body: { message: expect.stringContaining(cause) },
  });
  expect((await admin.get("/requests")).requests).toMatchObject([{ request_id: held.request_id }]);
});

test("the page keeps the note when it refuses a cap, and a wrong cap does not stop a denial", async () => {
  const { agent, inbox } = await TestGate.start();
  const held = await agent.submit("pass");
  const { link } = await inbox.waitFor(ASKING);
  const refused = await postForm(link, {
    decision: "approve",
    max_minutes: "1,5",
    notes: "Half of it",
  });
  expect(refused).toMatchObject({
    status: 400,
    html: expect.stringContaining(">Half of it</textarea>"),
  });
  await postForm(link, { decision: "deny", max_minutes: "1,5" });
  expect((await agent.peek(held)).status).toBe("denied");
});

describe("a repeated call", () => {
  test("does not ask twice, after a new upload and with other words and key order too", async () => {
    const { agent, admin, inbox } = await TestGate.start();
    const repeats = await Promise.all([
      agent.submit("a = 1\n", { execution_params: { x: 1, y: 2 }, reason: "First" }),
      agent.submit("\uFEFFa = 1\r\n", { execution_params: { y: 2, x: 1 }, reason: "Please!" }),
      agent.submit("a = 1\n", {
        execution_params: { x: 1, y: 2 },
        max_minutes: 30,
        hardware: "CPU",
      }),
    ]);
    expect(new Set(repeats.map(({ run_id }) => run_id)).size).toBe(1);
    expect((await admin.get("/requests")).requests).toHaveLength(1);
    expect(inbox.all(ASKING)).toHaveLength(1);
  });

  test("gets a denial back for an hour, with its note, also under a new idempotency key", async () => {
    const { agent, admin, clock, inbox } = await TestGate.start();
    const held = await agent.submit("pass");
    await admin.decide(held, { decision: "deny", notes: "Use the cached data." });
    clock.advance(HOUR - SECOND);
    const denial = { run_id: held.run_id, status: "denied", admin_notes: "Use the cached data." };
    expect(await agent.submit("pass")).toMatchObject(denial);
    expect(await agent.submit("pass", { idempotency_key: "again" })).toMatchObject(denial);
    expect(inbox.all(ASKING)).toHaveLength(1);

    clock.advance(SECOND);
    expect((await agent.submit("pass")).status).toBe("awaiting_approval");
  });
});

test("with no channel the request stands, and the reply says how a person can decide it", async () => {
  const { agent, admin } = await TestGate.start({ SMTP_HOST: "", HITL_ADMIN_EMAIL: "" });
  const { data: held, message } = await agent.try("run_calculation", {
    task_id: await agent.upload("pass"),
  });
  expect(message).toContain("No channel is set up");
  expect(message).toContain(`colab-gate approve ${held.request_id}`);
  await admin.approve(held);
  expect((await agent.results(held)).status).toBe("completed");
});

test("only so many requests can be pending, and their list pages", async () => {
  const { agent } = await TestGate.start({ SMTP_HOST: "" });
  const task_id = await agent.upload("pass");
  const ask = (n: number) => agent.try("run_calculation", { task_id, args: [String(n)] });
  const answers = await Promise.all(
    Array.from({ length: LIMITS.pendingRequests + 3 }, (_, n) => ask(n)),
  );
  expect(answers.filter(({ error }) => error === "limit_exceeded")).toHaveLength(3);

  const listed = new Set<string>();
  let cursor: string | null = null;
  do {
    const page: any = await agent.call("list_pending_requests", { limit: 100, cursor });
    for (const { request_id } of page.requests) listed.add(request_id);
    cursor = page.next_cursor;
  } while (cursor);
  expect(listed.size).toBe(LIMITS.pendingRequests);
});
