import { setTimeout as sleep } from "node:timers/promises";
import { Inbox } from "../tests/stand-ins/inbox.js";
import type { Admin } from "../tests/support/admin.js";
import type { Agent } from "../tests/support/agent.js";
import { completeOneRun, readProbes, setTimer, setTimerProbe } from "./calls.js";
import { medians, type Probe, reportRatio, reportTime, timed } from "./measure.js";
import { idleMemory, newHome, startBare, starterOf, startTime, stop } from "./servers.js";

const LIVE_TIMERS = 2000;

/** The gate, with mail set up, beside a bare fastmcp echo tool. */
export async function againstBareServer(): Promise<void> {
  const inbox = await Inbox.start();
  const gate = newHome();
  const startGate = starterOf(gate, inbox.settings());
  reportRatio(
    "start to ready",
    await medians(11, startTime(startBare), startTime(startGate)),
    "ms",
    1.5,
  );
  reportRatio(
    "idle memory",
    await medians(5, idleMemory(startBare), idleMemory(startGate)),
    "MB",
    1.25,
  );

  const [bare, ours] = [await startBare(), await startGate()];
  const [echoing, agent, admin] = [await bare.connect(), await ours.connect(), gate.admin()];
  const echo = timed(() => echoing.client.callTool({ name: "echo", arguments: { text: "hello" } }));
  const run = await completeOneRun(agent, admin);
  for (const [name, read] of Object.entries(await readProbes(agent, run))) {
    reportRatio(name, await medians(300, echo, read), "ms", 1.5);
  }
  reportRatio("set_timer, empty store", await medians(300, echo, setTimerProbe(agent)), "ms", 3);
  reportTime("decision to waiting agent", await medians(21, decisionDelay(agent, admin)), 50);
  reportTime(
    "approval to first line of Python",
    await medians(21, firstLineDelay(agent, admin)),
    200,
  );

  for (let set = 0; set < LIVE_TIMERS; set += 20) {
    await Promise.all(Array.from({ length: 20 }, () => setTimer(agent)));
  }
  reportRatio(
    "set_timer, 2,000 live timers",
    await medians(300, echo, setTimerProbe(agent)),
    "ms",
    6,
  );
  console.log((await admin.get("/status")).backends[0].about);
  await Promise.all([stop(bare), stop(ours)]);
  await inbox.close();
}

/** From sending the approval to the answer of a get_request that was waiting. */
function decisionDelay(agent: Agent, admin: Admin): Probe {
  return async () => {
    const held = await agent.submit("pass");
    const waiting = agent.call("get_request", { request_id: held.request_id, wait_seconds: 50 });
    await sleep(50);
    const start = performance.now();
    const approving = admin.approve(held);
    await waiting;
    const ms = performance.now() - start;
    await approving;
    await agent.results(held);
    return ms;
  };
}

/** From sending the approval to the time that the script reads in its first line. */
function firstLineDelay(agent: Agent, admin: Admin): Probe {
  return async () => {
    const held = await agent.submit("import time; result = time.time() * 1000");
    await sleep(50);
    const start = Date.now();
    await admin.approve(held);
    return (await agent.results(held)).result - start;
  };
}
