import { expect, onTestFinished, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/base/clock.js";
import { TimerEngine } from "../../src/timers/engine.js";
import { clearTimer, setTimer, type TimerHandler, timers } from "../../src/timers/timers.js";
import { TestClock } from "../support/clock.js";
import { silentLog } from "../support/gate.js";
import { openStore, settle } from "../support/store.js";

async function setUp(handlers: Record<string, TimerHandler> = {}) {
  const clock = new TestClock();
  const store = await openStore(clock);
  const fired: string[] = [];
  const startEngine = async () => {
    const engine = new TimerEngine(store, clock, silentLog);
    engine.on("note", { inTransaction: async (_tx, subject) => fired.push(subject) });
    for (const [kind, handler] of Object.entries(handlers)) engine.on(kind, handler);
    await engine.start();
    onTestFinished(() => engine.stop(Promise.resolve()));
    return engine;
  };
  return {
    clock,
    store,
    fired,
    startEngine,
    engine: await startEngine(),
    set: async (kind: string, subject: string, inMs: number) => {
      await store.transaction("t", (tx) => setTimer(tx, kind, subject, tx.now + inMs));
      await settle(store);
    },
    advance: async (ms: number) => {
      clock.advance(ms);
      await settle(store);
    },
    stored: () => store.reader("t").list(timers),
  };
}

test("a timer fires when it is due, not before, and once", async () => {
  const { set, advance, fired, stored } = await setUp();
  await set("note", "a", 10 * SECOND);
  await advance(10 * SECOND - 1);
  expect(fired).toEqual([]);
  await advance(1);
  expect(fired).toEqual(["a"]);
  await advance(HOUR);
  expect(fired).toEqual(["a"]);
  expect(await stored()).toEqual([]);
});

test("a delay beyond what setTimeout can hold is an ordinary one", async () => {
  const { set, advance, fired } = await setUp();
  await set("note", "a", 90 * DAY);
  await advance(89 * DAY);
  expect(fired).toEqual([]);
  await advance(DAY);
  expect(fired).toEqual(["a"]);
});

test("after a sleep it fires within a second, and a clock set back delays it", async () => {
  const { set, advance, clock, fired } = await setUp();
  await set("note", "a", 8 * HOUR);
  clock.jump(-HOUR);
  await advance(8 * HOUR);
  expect(fired).toEqual([]);
  clock.jump(HOUR);
  await advance(SECOND);
  expect(fired).toEqual(["a"]);
});

test("setting a timer again moves it, and clearing it keeps it from firing", async () => {
  const { set, advance, store, fired } = await setUp();
  await set("note", "moved", MINUTE);
  await set("note", "cleared", MINUTE);
  await set("note", "moved", HOUR);
  await store.transaction("t", (tx) => clearTimer(tx, "note", "cleared"));
  await advance(MINUTE);
  expect(fired).toEqual([]);
  await advance(HOUR);
  expect(fired).toEqual(["moved"]);
});

test("a start fires what came due meanwhile, earliest first", async () => {
  const { set, clock, engine, startEngine, fired } = await setUp();
  await set("note", "second", 2 * HOUR);
  await set("note", "first", HOUR);
  await set("note", "not yet", 2 * DAY);
  await engine.stop(Promise.resolve());
  clock.advance(DAY);
  await startEngine();
  await expect.poll(() => fired).toEqual(["first", "second"]);
});

test("two engines on one store run a transactional handler once", async () => {
  const { set, advance, startEngine, fired } = await setUp();
  await startEngine();
  await set("note", "a", SECOND);
  await advance(SECOND);
  expect(fired).toEqual(["a"]);
});

test("a failing handler is retried with backoff, shows as trouble, and keeps its timer", async () => {
  let calls = 0;
  const effect = async () => {
    if (++calls < 3) throw new Error("not yet");
  };
  const { set, advance, engine, stored } = await setUp({ flaky: { effect } });
  await set("flaky", "a", 0);
  await advance(SECOND);
  expect(engine.troubles()).toEqual([
    { tenant: "t", work: "flaky:a", failures: 2, error: "not yet" },
  ]);
  await advance(2 * SECOND - 1);
  expect([calls, (await stored()).length]).toEqual([2, 1]);
  await advance(1);
  expect([calls, await stored(), engine.troubles()]).toEqual([3, [], []]);
});

test("a hanging handler delays no other, and is aborted and tried again", async () => {
  const signals: AbortSignal[] = [];
  const effect = (_tenant: string, _subject: string, signal: AbortSignal) =>
    new Promise<void>(() => signals.push(signal));
  const { set, advance, fired } = await setUp({ hang: { effect } });
  await set("hang", "a", 0);
  await set("note", "b", SECOND);
  await advance(SECOND);
  expect([fired, signals.length]).toEqual([["b"], 1]);

  await advance(5 * MINUTE);
  await advance(SECOND);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
});

test("a timer that is set again while its effect runs fires again", async () => {
  const finishers: (() => void)[] = [];
  const effect = () => new Promise<void>((resolve) => finishers.push(resolve));
  const { set, store } = await setUp({ slow: { effect } });
  await set("slow", "a", 0);
  await set("slow", "a", 0);
  expect(finishers).toHaveLength(1);
  finishers[0]!();
  await settle(store);
  await expect.poll(() => finishers).toHaveLength(2);
});
