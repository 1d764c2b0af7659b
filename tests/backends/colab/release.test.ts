import { describe, expect, it } from "vitest";
import { HOUR, MINUTE } from "../../../src/base/clock.js";
import { MachineLostError } from "../../../src/runs/backend.js";
import { failureOf, setUp, TENANT } from "./fixture.js";

describe("a release", () => {
  it("deletes its own runtime only, and tells the same holding ever after", async () => {
    const { google, backend, start, create, orderOf, clock, callsOf } = await setUp();
    const [order, other] = [orderOf("a100"), orderOf()];
    const kept = [google.addStranger(), (await create(other)).id];
    const { id } = await create(order);
    clock.advance(5 * MINUTE);
    expect(await backend.release(order)).toEqual({ hardware: "a100", seconds: 300 });

    clock.advance(HOUR);
    expect(await start().release(order)).toEqual({ hardware: "a100", seconds: 300 });
    expect(google.runtimes()).toEqual(kept);
    expect(callsOf("delete").map((call) => call.id)).toEqual([id]);
  });

  it("counts a VM that is found gone until its time was over, and one that is not in full", async () => {
    const { google, backend, create, orderOf, clock } = await setUp();
    const [gone, there] = [orderOf(), orderOf()];
    await google.vanish((await create(gone)).id);
    await create(there);
    clock.advance(3 * HOUR);
    expect((await backend.release(gone)).seconds).toBe(3600);
    expect((await backend.release(there)).seconds).toBe(3 * 3600);
  });

  it.each(["before", "after"] as const)(
    "is finished, and its overrun counted, when the server dies %s the deletion",
    async (phase) => {
      const { google, backend, start, create, orderOf, clock, dieAt } = await setUp();
      const order = orderOf();
      await create(order);
      clock.advance(2 * HOUR);
      await Promise.all([dieAt(backend, "delete", phase), failureOf(backend.release(order))]);
      clock.advance(HOUR);
      expect(await start().release(order)).toEqual({ hardware: "cpu", seconds: 2 * 3600 });
      expect(google.runtimes()).toEqual([]);
    },
  );

  it.each([
    [{ status: 503 }, "HTTP 503"],
    [{ status: 200, body: "{}" }, "still has the runtime"],
  ])("fails while the runtime is still there after %j", async (failure, words) => {
    const { google, backend, create, orderOf } = await setUp();
    const order = orderOf();
    await create(order);
    google.failNext("delete", { ...failure, times: Infinity });
    await expect(backend.release(order)).rejects.toThrow(words);
    await expect(backend.acquire(order)).rejects.toBeInstanceOf(MachineLostError);

    google.failNext("delete", { phase: "after" });
    await backend.release(order);
    expect(google.runtimes()).toEqual([]);
  });

  it("goes ahead when the store cannot write, and is stored once it can", async () => {
    const { google, backend, start, create, orderOf, clock, ...world } = await setUp();
    const order = orderOf();
    await create(order);
    world.breakStore();
    clock.advance(MINUTE);
    expect(await backend.release(order)).toEqual({ hardware: "cpu", seconds: 60 });
    expect(google.runtimes()).toEqual([]);
    clock.advance(MINUTE);
    expect(await backend.release(order)).toEqual({ hardware: "cpu", seconds: 60 });

    world.mendStore();
    await backend.watch(TENANT);
    expect(await start().release(order)).toEqual({ hardware: "cpu", seconds: 60 });
  });

  it("finds a VM when the store failed just after the create was sent", async () => {
    const { google, backend, start, orderOf, breakStore } = await setUp();
    const order = orderOf();
    google.onCall = ({ name, phase }) => name === "create" && phase === "after" && breakStore();
    await expect(backend.acquire(order)).rejects.toMatchObject({ code: "storage_failed" });
    await start().release(order);
    expect(google.created).toMatchObject([{ endedBy: "delete" }]);
  });
});

describe("a release during a create", () => {
  it("ends the wait for it, and resolves only once it has ended and the VM is gone", async () => {
    const { google, backend, orderOf, callsOf } = await setUp();
    const order = orderOf();
    google.holdCreates();
    const acquiring = failureOf(backend.acquire(order));
    await expect.poll(() => callsOf("wait")).not.toEqual([]);

    const releasing = backend.release(order).then(() => google.created.map((vm) => vm.endedBy));
    expect(await acquiring).toBeInstanceOf(MachineLostError);
    const waits = callsOf("wait").length;
    await expect.poll(() => callsOf("wait").length).toBeGreaterThan(waits + 1);
    google.finishCreates();
    expect(await releasing).toEqual(["delete"]);
  });

  it("gives up in time, and the next finds the create among pages of others", async () => {
    const { google, backend, start, orderOf, clock, dieAt, callsOf } = await setUp();
    google.setCapacity("T4", 0);
    for (let others = 0; others < 6; others++) await failureOf(backend.acquire(orderOf("t4")));
    const order = orderOf();
    google.holdCreates();
    await Promise.all([dieAt(backend, "create", "after"), failureOf(backend.acquire(order))]);

    const next = start();
    google.onCall = ({ name }) => name === "wait" && clock.advance(MINUTE);
    await expect(next.release(order)).rejects.toThrow("cannot be cancelled");
    expect(callsOf("operations")).toHaveLength(2);
    google.finishCreates();
    await next.release(order);
    expect(google.created).toMatchObject([{ endedBy: "delete" }]);
  });

  it("counts nothing if the create ends in a refusal", async () => {
    const { google, backend, start, orderOf, clock, dieAt } = await setUp();
    const order = orderOf("t4");
    google.setCapacity("T4", 0);
    await Promise.all([dieAt(backend, "create", "after"), failureOf(backend.acquire(order))]);
    clock.advance(MINUTE);
    expect(await start().release(order)).toEqual({ seconds: 0 });
  });

  it("is not taken for done too soon where Google lists no operations", async () => {
    const { google, backend, orderOf, clock } = await setUp();
    const [late, never] = [orderOf(), orderOf()];
    google.failNext("operations", { status: 501, times: Infinity });
    google.failNext("create", { phase: "after", times: 3 });
    await failureOf(backend.acquire(late));
    google.failNext("create", { times: 3 });
    await failureOf(backend.acquire(never));
    await expect(backend.release(late)).rejects.toThrow("does not tell");
    await expect(backend.release(never)).rejects.toThrow("does not tell");

    google.finishCreates();
    expect((await backend.release(late)).hardware).toBe("cpu");
    clock.advance(10 * MINUTE);
    expect(await backend.release(never)).toEqual({ seconds: 0 });
    expect(google.created).toMatchObject([{ endedBy: "delete" }]);
  });
});
