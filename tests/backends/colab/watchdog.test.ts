import { describe, expect, it, onTestFinished } from "vitest";
import { WATCH_RUNTIMES } from "../../../src/backends/colab/backend.js";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/base/clock.js";
import { TimerEngine } from "../../../src/timers/engine.js";
import { timers } from "../../../src/timers/timers.js";
import { failureOf, setUp, TENANT } from "./fixture.js";

/** The watchdog on the real timer engine, in a server other than the one that asks for runtimes. */
async function watched() {
  const world = await setUp();
  const { store, clock, log } = world;
  const watcher = world.start();
  const engine = new TimerEngine(store, clock, log);
  engine.on(WATCH_RUNTIMES, { effect: (tenant) => watcher.watch(tenant) });
  await engine.start();
  onTestFinished(() => engine.stop(Promise.resolve()));
  const dueAt = async () => (await store.reader(TENANT).list(timers))[0]?.dueAt ?? Infinity;
  /** Lets so much time pass, and waits for the round that is then due. */
  const pass = async (ms: number): Promise<void> => {
    clock.advance(ms);
    await expect.poll(dueAt).toBeGreaterThan(clock.now());
  };
  return { ...world, engine, dueAt, pass };
}

describe("the watchdog", () => {
  it("is set before the create is sent, and later creates do not put it off", async () => {
    const { google, create, orderOf, clock, dueAt } = await watched();
    const expected = clock.now() + MINUTE;
    const seen: number[] = [];
    google.onCall = async ({ name }) => name === "create" && seen.push(await dueAt());
    await create(orderOf());
    clock.advance(30 * SECOND);
    await create(orderOf());
    expect(new Set(seen)).toEqual(new Set([expected]));
  });

  it("leaves a runtime alone within its time, and falls silent a while after its release", async () => {
    const { google, backend, create, orderOf, pass, dueAt, alerts } = await watched();
    const order = orderOf();
    const alive = [google.addStranger(), (await create(order)).id];
    await pass(59 * MINUTE);
    expect(google.runtimes()).toEqual(alive);

    await backend.release(order);
    await pass(5 * MINUTE);
    expect(await dueAt()).toBeLessThan(Infinity);
    await pass(10 * MINUTE);
    expect(await dueAt()).toBe(Infinity);
    expect(google.runtimes()).toEqual([alive[0]]);
    expect(alerts()).toEqual([]);
  });

  it("deletes a runtime when its time is over, even with no list, and tells the admins", async () => {
    const { google, backend, create, orderOf, pass, alerts } = await watched();
    const stranger = google.addStranger();
    const order = orderOf("a100");
    const { id } = await create(order);
    google.failNext("list", { status: 429, times: Infinity });
    await pass(HOUR - SECOND);
    await pass(SECOND);
    expect(google.runtimes()).toEqual([stranger]);
    expect(alerts()).toEqual([expect.stringContaining(`${id} of ${order.id} was still there`)]);
    expect(await backend.release(order)).toEqual({ hardware: "a100", seconds: 3600 });
  });

  it("gives a runtime that it finds overdue after an absence two minutes, and no more", async () => {
    const { google, create, orderOf, pass } = await watched();
    const { id } = await create(orderOf());
    await pass(5 * HOUR);
    await pass(MINUTE);
    expect(google.runtimes()).toEqual([id]);
    await pass(MINUTE);
    expect(google.runtimes()).toEqual([]);
  });

  it("goes by the time that the order was last given", async () => {
    const { google, create, orderOf, pass } = await watched();
    const order = orderOf();
    await create(order);
    const { id } = await create({ ...order, giveBackAt: order.giveBackAt + HOUR });
    await pass(90 * MINUTE);
    expect(google.runtimes()).toEqual([id]);
  });

  it("tells the admins when it cannot delete one, and keeps trying", async () => {
    const { google, create, orderOf, clock, pass, engine, alerts } = await watched();
    await create(orderOf());
    google.failNext("delete", { status: 403 });
    clock.advance(HOUR);
    await expect.poll(() => engine.troubles()).toHaveLength(1);
    expect(alerts()).toEqual([expect.stringContaining("may still be billed")]);
    await pass(MINUTE);
    expect(google.runtimes()).toEqual([]);
  });

  it.each(["refused", "released"])("deletes one that turns up after it was %s", async (how) => {
    const { google, backend, create, orderOf, pass, callsOf, alerts } = await watched();
    const order = orderOf();
    if (how === "refused") {
      google.refuseNextCreate({ code: 8 });
      await failureOf(backend.acquire(order));
    } else {
      await create(order);
      await backend.release(order);
    }
    await pass(MINUTE);
    google.createLate(callsOf("create")[0]!.query.runtimeId!);
    const stranger = google.addStranger();
    // As after a night's sleep: long past the time for which the id is looked out for.
    await pass(8 * HOUR);
    expect(google.runtimes()).toEqual([stranger]);
    expect(alerts()).toEqual([expect.stringContaining("turned up")]);
  });

  it("deletes what a create makes that was still under way when its time was over", async () => {
    const { google, backend, orderOf, clock, pass, engine, dieAt } = await watched();
    google.holdCreates();
    await Promise.all([dieAt(backend, "create", "after"), failureOf(backend.acquire(orderOf()))]);
    clock.advance(HOUR);
    await expect.poll(() => engine.troubles()).toHaveLength(1);
    google.finishCreates();
    await pass(MINUTE);
    expect(google.created).toMatchObject([{ endedBy: "delete" }]);
  });

  it("stops the count for a runtime that has vanished", async () => {
    const { google, backend, create, orderOf, pass, alerts } = await watched();
    const order = orderOf();
    await google.vanish((await create(order)).id);
    await pass(MINUTE);
    await pass(30 * MINUTE);
    expect(await backend.release(order)).toEqual({ hardware: "cpu", seconds: 60 });
    expect(alerts()).toEqual([]);
  });

  it("does not take a list that lacks a runtime for its end", async () => {
    const { google, backend, create, orderOf, pass } = await watched();
    const order = orderOf();
    await create(order);
    google.failNext("list", { status: 200, body: "{}" });
    await pass(MINUTE);
    await pass(MINUTE);
    expect(google.runtimes()).toHaveLength(1);
    expect((await backend.release(order)).seconds).toBe(120);
  });

  it("keeps a refused id for a day while Google gives no list", async () => {
    const { google, backend, orderOf, pass, dueAt } = await watched();
    google.failNext("create", { status: 403 });
    google.failNext("list", { status: 403, times: Infinity });
    await failureOf(backend.acquire(orderOf()));
    await pass(HOUR);
    expect(await dueAt()).toBeLessThan(Infinity);
    await pass(DAY);
    expect(await dueAt()).toBe(Infinity);
  });
});
