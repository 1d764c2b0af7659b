import fc from "fast-check";
import { expect, test } from "vitest";
import { DAY, HOUR, MINUTE } from "../../src/base/clock.js";
import { ceilingFor, minutesFor } from "../../src/base/units.js";
import { Ledger } from "../../src/policy/ledger.js";
import { judge, type PolicySettings } from "../../src/policy/policy.js";
import { Rates } from "../../src/policy/rates.js";
import { TestClock } from "../support/clock.js";
import { openStore } from "../support/store.js";

const SETTINGS: PolicySettings = {
  thresholdUnits: 0.25,
  allowanceUnits: 2,
  dayBudgetUnits: undefined,
  monthBudgetUnits: undefined,
  alwaysAsk: [],
};
const NOTHING = { today: 0, thisMonth: 0, unasked: 0, reserved: 0 };

test.each([
  ["at the threshold", 0.25, {}, {}, "allow", "needs no approval"],
  ["above the threshold", 0.251, {}, {}, "ask", "above the threshold of 0.25 units"],
  ["free, with a threshold of zero", 0, { thresholdUnits: 0 }, {}, "ask", "Every run"],
  ["free, on a backend that always asks", 0, { alwaysAsk: ["local"] }, {}, "ask", "local backend"],
  ["at the end of the allowance", 0.2, {}, { unasked: 1.8 }, "allow", "needs no approval"],
  ["past the allowance", 0.2, {}, { unasked: 1.9 }, "ask", "0.1 units left"],
  ["filling the budget exactly", 0.2, { dayBudgetUnits: 0.3 }, { today: 0.1 }, "allow", "needs no"],
  ["past the day's budget", 0.2, { dayBudgetUnits: 5 }, { today: 4.9 }, "refuse", "of today's 5"],
  [
    "past the month's budget",
    3,
    { dayBudgetUnits: 5, monthBudgetUnits: 50 },
    { thisMonth: 48 },
    "refuse",
    "2 units of this month's 50",
  ],
  [
    "past a budget of zero, though it would ask",
    9,
    { dayBudgetUnits: 0, alwaysAsk: ["local"] },
    {},
    "refuse",
    "0 units",
  ],
])("a run %s", (_name, ceilingUnits, settings, spending, answer, reason) => {
  const quote = { ceilingUnits, unitsPerHour: 1, releaseMinutes: 0, isKnown: true };
  expect(judge("local", quote, { ...SETTINGS, ...settings }, { ...NOTHING, ...spending })).toEqual({
    answer,
    reason: expect.stringContaining(reason),
  });
});

test("hardware with no known rate always asks, at the highest known rate", () => {
  const quote = Rates.load({ "local/gpu": 60 }).quote("local", ["cpu", "mystery"], 0, 0.01);
  expect(quote).toEqual({
    unitsPerHour: 60,
    releaseMinutes: 0,
    isKnown: false,
    ceilingUnits: 0.01,
  });
  expect(judge("local", quote, SETTINGS, NOTHING).answer).toBe("ask");
});

test("the cap that is offered for an amount of units never costs more than that", () => {
  const hundredths = fc.integer({ min: 1, max: 100_000 }).map((n) => n / 100);
  const property = fc.property(
    hundredths,
    hundredths,
    fc.constantFrom(0, 2),
    (unitsPerHour, units, releaseMinutes) => {
      const price = { unitsPerHour, releaseMinutes };
      const minutes = minutesFor(price, units);
      expect(minutes && ceilingFor(price, minutes)).toBeLessThanOrEqual(units);
      expect(ceilingFor(price, minutes + 0.02)).toBeGreaterThan(units);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

async function ledgerAt(time: string, timeZone: string) {
  const clock = new TestClock(Date.parse(time));
  const store = await openStore(clock);
  const ledger = new Ledger(timeZone);
  return {
    clock,
    reserve: (id: string, units: number, isUnasked = false) =>
      store.transaction("t", (tx) => ledger.reserve(tx, id, { units, isUnasked })),
    settle: (id: string, units: number) =>
      store.transaction("t", (tx) => ledger.settle(tx, id, units)),
    spending: () => ledger.spending(store.reader("t"), clock.now()),
  };
}

test("a reservation counts until it is settled, once, to what was used", async () => {
  const { reserve, settle, spending } = await ledgerAt("2027-03-10T12:00:00Z", "UTC");
  await reserve("a", 3);
  await reserve("b", 0.2, true);
  expect(await spending()).toEqual({ today: 3.2, thisMonth: 3.2, unasked: 0.2, reserved: 3.2 });
  await settle("a", 1);
  await settle("a", 1);
  await settle("b", 0.1);
  expect(await spending()).toEqual({ today: 1.1, thisMonth: 1.1, unasked: 0.1, reserved: 0 });
});

test("days and months turn in the configured zone, and an open reservation counts in both", async () => {
  const { clock, reserve, settle, spending } = await ledgerAt(
    "2027-03-30T21:30:00Z",
    "Europe/Berlin",
  );
  await reserve("done", 5);
  await settle("done", 5);
  await reserve("open", 2);
  clock.advance(HOUR);
  expect(await spending()).toMatchObject({ today: 2, thisMonth: 7 });
  clock.advance(DAY);
  expect(await spending()).toMatchObject({ today: 2, thisMonth: 2 });
});

test("the allowance comes back after 24 hours, not at midnight, and not by setting the clock back", async () => {
  const { clock, reserve, settle, spending } = await ledgerAt("2027-03-10T23:00:00Z", "UTC");
  await reserve("a", 0.2, true);
  await settle("a", 0.2);
  clock.jump(-40 * DAY);
  expect(await spending()).toMatchObject({ today: 0.2, thisMonth: 0.2, unasked: 0.2 });
  clock.jump(41 * DAY - MINUTE);
  expect(await spending()).toMatchObject({ today: 0, unasked: 0.2 });
  clock.jump(MINUTE);
  expect(await spending()).toMatchObject({ unasked: 0 });
});

test("a clock that jumps ahead and back forgets no spending", async () => {
  const { clock, reserve, settle, spending } = await ledgerAt("2027-03-10T12:00:00Z", "UTC");
  await reserve("a", 3, true);
  await settle("a", 3);
  clock.jump(40 * DAY);
  await reserve("b", 1, true);
  await settle("b", 1);
  clock.jump(-40 * DAY);
  expect(await spending()).toMatchObject({ today: 4, thisMonth: 4, unasked: 4 });
});
