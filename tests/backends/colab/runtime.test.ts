// A run on a runtime, through what users report of Colab.
import { expect, it } from "vitest";
import { HOUR, MINUTE } from "../../../src/base/clock.js";
import { MachineLostError } from "../../../src/runs/backend.js";
import { FOLDER } from "../../../src/runs/run-folder.js";
import { jobOf, Run, waitFor } from "../run.js";
import { describeWithRuntimes, failureOf, setUp, type World } from "./fixture.js";

async function startQuietRun({ backend, orderOf, google }: World) {
  const order = orderOf();
  const long = { ...order, giveBackAt: order.giveBackAt + 10 * HOUR };
  const run = new Run(long, await backend.acquire(long));
  await run.put("work/main.py", `print("begun")\n${waitFor("go")}\nresult = 7`);
  await run.put(FOLDER.job, JSON.stringify(jobOf()));
  await run.machine.start();
  await run.printed("begun");
  return { run, vm: google.created[0]! };
}

/** Too large for the socket, so it takes requests that carry the proxy token. */
const LARGE = "x".repeat(2 * 1024 * 1024);

describeWithRuntimes("a runtime", (pool) => {
  it("outlasts its proxy token, which is renewed before it expires, and again if it is refused", async () => {
    const world = await setUp({ pool });
    const { google, clock, callsOf } = world;
    const { run, vm } = await startQuietRun(world);

    const before = callsOf("get").length;
    clock.advance(56 * MINUTE);
    await run.put("work/early", LARGE);
    await expect.poll(() => callsOf("get")).toHaveLength(before + 1);
    // As after a sleep, in which the token has run out unnoticed.
    clock.advance(3 * HOUR);
    await run.put("work/late", LARGE);
    expect(vm.refusals).toBe(0);

    google.expireProxyTokens();
    await run.put("work/refused", LARGE);
    expect(vm.refusals).toBeGreaterThan(0);
    google.expireProxyTokens();
    google.dropConnections();
    await run.put("work/go", "");
    expect(await run.ended()).toMatchObject({ outcome: "completed", result: 7 });
    expect(world.logged.join()).not.toContain("proxy-");
  });

  it("is attended while its code is quiet, also by the next server, and reclaimed with none", async () => {
    const world = await setUp({ pool });
    const { google, backend, start } = world;
    const { run, vm } = await startQuietRun(world);
    expect(await google.reclaimUnattended()).toEqual([]);

    await backend.close();
    await expect.poll(() => vm.sockets).toBe(0);
    const next = start();
    expect(await (await next.find(run.order))!.isRunning()).toBe(true);
    expect(await google.reclaimUnattended()).toEqual([]);

    await next.close();
    await expect.poll(() => google.reclaimUnattended()).toEqual([vm.id]);
    expect(await start().find(run.order)).toBeUndefined();
  });

  it("is lost only once the control plane says so", async () => {
    const world = await setUp({ pool });
    const { google, backend, clock, callsOf } = world;
    const { run, vm } = await startQuietRun(world);
    const before = callsOf("get").length;
    google.failNext("get", { status: 429 });
    google.expireProxyTokens();
    google.dropConnections();
    expect(await run.text(FOLDER.stdout)).toBe("begun\n");
    expect(callsOf("get").length).toBeGreaterThan(before + 1);

    clock.advance(MINUTE);
    await google.vanish(vm.id);
    expect(await failureOf(run.text(FOLDER.stdout))).toBeInstanceOf(MachineLostError);
    clock.advance(MINUTE);
    expect(await backend.release(run.order)).toEqual({ hardware: "cpu", seconds: 60 });
  });

  it("gives itself back when its time is over and no server is there", async () => {
    const { google, backend, start, orderOf, clock } = await setUp({ pool });
    const order = { ...orderOf(), giveBackAt: clock.now() + 1000 };
    await backend.acquire(order);
    await backend.close();
    await expect.poll(() => google.created[0]?.endedBy).toBe("unassign");
    clock.advance(HOUR);
    expect(await start().release(order)).toEqual({ hardware: "cpu", seconds: 1 });
  });

  it("is released while it is being connected to, and nothing holds on to it", async () => {
    const { google, backend, orderOf } = await setUp({ pool });
    const order = orderOf();
    const acquiring = failureOf(backend.acquire(order));
    await expect.poll(() => google.calls.some(({ name }) => name === "get")).toBe(true);
    await backend.release(order);
    expect(await acquiring).toBeInstanceOf(MachineLostError);
    expect(google.created).toMatchObject([{ endedBy: "delete", sockets: 0 }]);
  });
});
