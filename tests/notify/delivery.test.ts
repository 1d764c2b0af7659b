import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { HOUR, SECOND } from "../../src/base/clock.js";
import { SMTP_LOGIN } from "../stand-ins/inbox.js";
import { postForm } from "../support/admin.js";
import { FREE, TestGate } from "../support/gate.js";
import { Witness } from "../support/scripts.js";

const undelivered = async (gate: TestGate) => (await gate.admin.get("/status")).undelivered;

/** Moves the clock on, a little at a time, until the value is as expected. */
const inTime = <T>(gate: TestGate, read: () => T) =>
  expect.poll(() => {
    gate.clock.advance(4 * SECOND);
    return read();
  });

describe("promise 6: every ending is told", () => {
  test("completed, with time, cost, result and files", async () => {
    const { agent, inbox } = await TestGate.start({ ...FREE, COLAB_GATE_RATES: "local/cpu=6" });
    await agent.submit("open('model.bin', 'wb').write(bytes(2048))\nresult = {'loss': 0.25}", {
      max_minutes: 1,
    });
    const { text, html } = await inbox.waitFor(/Completed: "job.py"/);
    expect(text).toMatch(/Time: +[\d.]+ s of at most 1 min\nCost: +[\d.]+ units, under \$0.01/);
    expect(text).toContain('"loss": 0.25');
    expect(html).toContain("model.bin (2 KiB)");
  });

  test("failed, with the end of the traceback, once", async () => {
    const { agent, inbox } = await TestGate.start(FREE);
    await agent.submit("def f():\n    return 1 / 0\nf()");
    const { text, html } = await inbox.waitFor(/Failed/);
    expect(text.match(/ZeroDivisionError/g)).toHaveLength(1);
    expect(html).toContain("line 3, in &lt;module&gt;");
  });

  test("denied, with who and why", async () => {
    const { agent, admin, inbox } = await TestGate.start();
    await admin.decide(await agent.submit("pass"), { decision: "deny", notes: "Too dear." });
    expect((await inbox.waitFor(/Denied/)).text).toMatch(
      /It never started[^]*Denied by: +the admin key[^]*Too dear/,
    );
  });

  test("cancelled while it ran, with its logs; and by promise 4 its folder goes", async () => {
    const witness = new Witness();
    const { agent, inbox, home } = await TestGate.start(FREE);
    const run = await agent.submit(witness.code);
    await expect.poll(async () => (await agent.peek(run)).stdout).toBe("before\n");
    expect((await agent.call("cancel_run", { run_id: run.run_id })).status).toBe("cancelled");
    await inbox.waitFor(/Cancelled/, "| before");
    await expect.poll(() => readdirSync(home.localRuns)).toEqual([]);
  });

  test("lost, when the runner is killed, and the code is not started again", async () => {
    const witness = new Witness();
    const { agent, inbox } = await TestGate.start(FREE);
    const run = await agent.submit(witness.code);
    await expect.poll(async () => (await agent.peek(run)).stdout).toBe("before\n");
    process.kill(witness.starts()[0]!.runnerPid, "SIGKILL");
    expect(await agent.results(run)).toMatchObject({ status: "lost", stdout: "before\n" });
    await inbox.waitFor(/Lost/, run.run_id);
    expect(witness.starts()).toHaveLength(1);
  });

  test("failed, when Python has gone since it was approved; and no further run is accepted", async () => {
    const gate = await TestGate.start();
    const held = await gate.agent.submit("pass");
    await gate.restart({ COLAB_GATE_PYTHON: "no-such-python" });
    await gate.admin.approve(held);
    await gate.inbox.waitFor(/Failed/, "COLAB_GATE_PYTHON");
    await expect(gate.agent.submit("pass")).rejects.toThrow("backend_unavailable");
    expect((await gate.admin.get("/status")).problems).toEqual([
      expect.stringContaining("COLAB_GATE_PYTHON"),
    ]);
  });

  test("through a mail server that is dead for hours and a restart, once", async () => {
    const gate = await TestGate.start(FREE);
    await gate.inbox.close();
    const run = await gate.agent.submit("result = 1", { wait_seconds: 50 });
    await expect
      .poll(() => undelivered(gate))
      .toMatchObject([
        { about: run.run_id, status: "retrying", error: expect.stringContaining("ECONNREFUSED") },
      ]);
    expect((await gate.agent.try("get_results", { run_id: run.run_id })).message).toContain(
      "could not be delivered",
    );

    gate.clock.advance(5 * HOUR);
    await gate.restart();
    await gate.inbox.listen();
    await inTime(gate, () => undelivered(gate)).toEqual([]);
    gate.clock.advance(HOUR);
    await gate.restart();
    expect(gate.inbox.all(/Completed/)).toHaveLength(1);
  });

  test("after the store could not write for a while, with nothing lost", async () => {
    const witness = new Witness();
    const gate = await TestGate.start(FREE);
    const run = await gate.agent.submit(witness.code);
    await expect.poll(async () => (await gate.agent.peek(run)).status).toBe("running");
    const mend = gate.breakStore();
    witness.letGo();
    await expect.poll(async () => (await gate.admin.get("/status")).problems).toHaveLength(2);
    expect((await gate.agent.try("set_timer", { duration_seconds: 1 })).error).toBe(
      "storage_failed",
    );

    mend();
    await inTime(gate, () => gate.inbox.all(/Completed/)).toHaveLength(1);
    expect(await gate.agent.peek(run)).toMatchObject({ result: "done", stdout: "before\nafter\n" });
    expect((await gate.agent.call("list_timers")).timers).toEqual([]);
  });

  test("when outputs cannot be stored: first that, then the ending with the outputs", async () => {
    const gate = await TestGate.start(FREE);
    const task_id = await gate.agent.upload("open('model.bin', 'w').write('weights')");
    const mend = gate.breakBlobs();
    const { run_id } = await gate.agent.call("run_calculation", { task_id });
    await gate.inbox.waitFor(/No room for the outputs/, run_id);
    expect((await gate.agent.try("get_results", { run_id })).message).toContain("no room");

    mend();
    await inTime(gate, () => gate.inbox.all(/Completed/)).toHaveLength(1);
    expect((await gate.agent.call("get_results", { run_id, file: "model.bin" })).content).toBe(
      "weights",
    );
  });
});

test("a dead mail server shows in the agent's reply, and retries back off", async () => {
  const gate = await TestGate.start();
  await gate.inbox.close();
  const { data, message } = await gate.agent.try("run_calculation", {
    task_id: await gate.agent.upload("pass"),
  });
  expect(data.deliveries).toMatchObject([{ channel: "email", status: "retrying" }]);
  expect(message).toMatch(/could not be delivered.*colab-gate approve req_/);

  const attempts = async () => (await undelivered(gate))[0].attempts;
  for (const [index, seconds] of [1, 2, 4, 8].entries()) {
    gate.clock.advance(seconds * SECOND - 1);
    expect(await attempts()).toBe(index + 1);
    gate.clock.advance(1);
    await expect.poll(attempts).toBe(index + 2);
  }
});

test("a request that ended before its mail could go out is not asked any more", async () => {
  const gate = await TestGate.start();
  await gate.inbox.close();
  await gate.admin.decide(await gate.agent.submit("pass"), { decision: "deny" });
  await gate.inbox.listen();
  await inTime(gate, async () => [await undelivered(gate), gate.inbox.mails.length]).toEqual([
    [],
    1,
  ]);
  expect(gate.inbox.mails[0]?.subject).toContain("Denied");
});

test("the link of an attempt that seemed to fail still works", async () => {
  const gate = await TestGate.start();
  const links: (string | undefined)[] = [];
  gate.inbox.refuse = ({ link }) =>
    links.push(link) === 1 ? { code: 451, text: "Try later" } : undefined;
  const held = await gate.agent.submit("pass");
  await inTime(gate, () => gate.inbox.mails).toHaveLength(1);
  expect(links[0]).not.toBe(links[1]);
  await postForm(links[0], { decision: "approve" });
  expect((await gate.agent.results(held)).status).toBe("completed");
});

test("a permanent refusal is not retried, shows in status and reaches the other admin, without the link", async () => {
  const gate = await TestGate.start({ HITL_ADMIN_EMAIL: "ana@example.com,gone@example.com" });
  gate.inbox.refuse = ({ to, link }) =>
    to.startsWith("gone") ? { code: 550, text: `Blocked URL ${link}` } : undefined;
  const held = await gate.agent.submit("pass");
  const notice = await gate.inbox.waitFor(/A message to gone@example.com was refused/);
  await expect
    .poll(async () => JSON.stringify(await gate.admin.get("/audit")))
    .toMatch(/sent[^}]*delivery-refused/);
  gate.clock.advance(HOUR);

  const { deliveries } = await gate.agent.call("get_request", { request_id: held.request_id });
  expect(deliveries).toMatchObject([{ status: "refused" }, { status: "sent" }]);
  expect(await undelivered(gate)).toMatchObject([
    { to: "gone@example.com", status: "refused", attempts: 1 },
  ]);
  const everythingTold = JSON.stringify([notice.text, deliveries, await gate.admin.get("/audit")]);
  expect(everythingTold).toContain("Blocked URL");
  expect(everythingTold).not.toMatch(/cg_[0-9a-f]/);
});

test("a wrong password is named but not shown, and the mail goes out once it is corrected", async () => {
  const gate = await TestGate.start({ SMTP_PASSWORD: "wrong-password" });
  const { deliveries } = await gate.agent.submit("pass");
  expect(deliveries[0].status).toBe("refused");
  expect(deliveries[0].error).toMatch(/with \[secret\].*check SMTP_USERNAME and SMTP_PASSWORD/);

  await gate.restart({ SMTP_PASSWORD: SMTP_LOGIN.pass });
  await gate.inbox.waitFor(/Approve\?/);
  await expect.poll(() => undelivered(gate)).toEqual([]);
});

test("with TLS on, nothing is sent to a server that does not offer it", async () => {
  const gate = await TestGate.start({ SMTP_USE_TLS: "" });
  expect((await gate.agent.submit("pass")).deliveries[0].error).toContain("SMTP_USE_TLS");
  expect(gate.inbox.mails).toEqual([]);
});

test("a mail that hangs holds up neither the agent nor the next mail", async () => {
  const gate = await TestGate.start();
  gate.inbox.refuse = ({ subject }) => (subject.includes("Approve?") ? "hang" : undefined);
  const submitting = gate.agent.submit("pass");
  await expect.poll(() => gate.clock.isAwaited(2 * SECOND)).toBe(true);
  gate.clock.advance(2 * SECOND);
  const held = await submitting;
  expect(held.deliveries).toEqual([{ channel: "email", status: "pending" }]);
  await gate.admin.approve(held);
  await gate.inbox.waitFor(/Completed/);
});

test("a mail that went out while the store could not write is not sent again and again", async () => {
  const gate = await TestGate.start();
  let mend = () => {};
  gate.inbox.refuse = () => void (mend = gate.breakStore());
  const { timer_id } = await gate.agent.call("set_timer", { duration_seconds: 1 });
  await inTime(gate, async () => (await gate.admin.get("/status")).problems.join()).toContain(
    "failed 4 times",
  );
  mend();
  const deliveries = async () =>
    (await gate.agent.call("get_timer_status", { timer_id })).deliveries;
  await inTime(gate, deliveries).toEqual([{ channel: "email", status: "sent" }]);
  expect(gate.inbox.mails).toHaveLength(1);
});

test("what a mistyped address missed goes to the corrected one, and others hear of the refusal once", async () => {
  const gate = await TestGate.start({
    ...FREE,
    HITL_ADMIN_EMAIL: "ana@example.com,bem@example.com",
  });
  gate.inbox.refuse = ({ to }) =>
    to.startsWith("bem") ? { code: 550, text: "No such user" } : undefined;
  for (const code of ["a = 1", "a = 2", "a = 3"])
    await gate.agent.submit(code, { wait_seconds: 50 });
  await expect
    .poll(async () => (await undelivered(gate)).filter(({ status }: any) => status === "refused"))
    .toHaveLength(3);
  await gate.inbox.waitFor(/was refused/);

  await gate.restart({ HITL_ADMIN_EMAIL: "ana@example.com,ben@example.com" });
  await expect.poll(() => gate.inbox.all(/Completed/, "", "ben@example.com")).toHaveLength(3);
  expect(await undelivered(gate)).toEqual([]);
  expect(gate.inbox.all(/./, "", "ana@example.com")).toHaveLength(4);
});

test("a start with no mail settings loses no message", async () => {
  const gate = await TestGate.start();
  await gate.inbox.close();
  await gate.agent.submit("pass");
  await gate.restart({ SMTP_HOST: "" });
  await expect
    .poll(() => undelivered(gate))
    .toMatchObject([{ error: expect.stringContaining("no longer set up") }]);
  await gate.inbox.listen();
  await gate.restart(gate.inbox.settings());
  expect((await gate.inbox.waitFor(/Approve\?/)).link).toBeDefined();
});

test("a clock that is set back does not put a retry off", async () => {
  const gate = await TestGate.start();
  await gate.inbox.close();
  await gate.agent.submit("pass");
  await gate.inbox.listen();
  gate.clock.jump(-24 * HOUR);
  gate.clock.advance(SECOND);
  expect((await gate.inbox.waitFor(/Approve\?/)).link).toBeDefined();
});

test("a heap of timer mail does not hold up a request", async () => {
  const gate = await TestGate.start();
  let hanging = 0;
  gate.inbox.refuse = ({ subject }) =>
    subject.includes("timer") && ++hanging ? "hang" : undefined;
  for (let n = 0; n < 5; n++) await gate.agent.call("set_timer", { duration_seconds: 1 });
  gate.clock.advance(SECOND);
  await expect.poll(() => hanging).toBe(1);
  expect((await gate.agent.submit("pass")).deliveries).toEqual([
    { channel: "email", status: "sent" },
  ]);
});

test("a mail server that quotes the login line does not give the password away", async () => {
  const gate = await TestGate.start();
  const line = Buffer.from(`\0${SMTP_LOGIN.user}\0${SMTP_LOGIN.pass}`).toString("base64");
  gate.inbox.refuse = () => ({ code: 550, text: `After AUTH PLAIN ${line}` });
  expect((await gate.agent.submit("pass")).deliveries[0].error).toContain("AUTH PLAIN [secret]");
});
