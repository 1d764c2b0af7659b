import { expect, test } from "vitest";
import { appendEvent, chainHeads, events, verifyChain } from "../../src/events/events.js";
import { mustGet, type Transaction } from "../../src/store/store.js";
import { TestClock } from "../support/clock.js";
import { openStore } from "../support/store.js";

async function storeWithEvents(count: number) {
  const store = await openStore(new TestClock());
  const append = (n: number) =>
    store.transaction("t", (tx) => appendEvent(tx, "timer.set", "a", { n }));
  await Promise.all(Array.from({ length: count }, (_, n) => append(n)));
  return store;
}

test("events are numbered in commit order for each tenant, with no gap for a failed commit", async () => {
  const store = await storeWithEvents(700);
  const failing = store.transaction("t", async (tx) => {
    await appendEvent(tx, "timer.set", "a", {});
    throw new Error("no");
  });
  await expect(failing).rejects.toThrow("no");
  await store.transaction("t", (tx) =>
    appendEvent(tx, "gate.paused", undefined, { by: undefined }),
  );
  await store.transaction("other", (tx) => appendEvent(tx, "gate.paused", undefined, {}));

  const all = await store.reader("t").list(events);
  expect(all.map(({ id }) => Number(id))).toEqual(Array.from({ length: 701 }, (_, n) => n + 1));
  expect(await verifyChain(store.reader("t"))).toEqual({
    intact: true,
    events: 701,
    hash: all[700]!.hash,
  });
  expect(await verifyChain(store.reader("other"))).toMatchObject({ intact: true, events: 1 });
});

const change = (id: string, fields: object) => async (tx: Transaction) =>
  tx.put(events, { ...(await mustGet(tx, events, id)), ...fields });

test.each([
  ["changed data", change("7", { data: { n: 0 } }), "Event 7 does not match its hash."],
  ["a changed time", change("120", { at: 5 }), "Event 120 does not match its hash."],
  ["a changed agent", change("1", { agentId: "b" }), "Event 1 does not match its hash."],
  [
    "a missing end",
    (tx: Transaction) => tx.put(chainHeads, { id: "head", count: 121, hash: "x" }),
    "Event 121 is missing.",
  ],
  [
    "a rewritten end",
    (tx: Transaction) => tx.put(chainHeads, { id: "head", count: 120, hash: "x" }),
    "The last event does not match the head of the chain.",
  ],
])("the chain shows %s", async (_name, tamper, problem) => {
  const store = await storeWithEvents(120);
  await store.transaction("t", tamper);
  expect(await verifyChain(store.reader("t"))).toEqual({ intact: false, problem });
});
