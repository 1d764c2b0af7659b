// An order gets one VM at most, whatever is lost on the way.
import { describe, expect, it } from "vitest";
import { MINUTE } from "../../../src/base/clock.js";
import { GateError } from "../../../src/base/errors.js";
import { MachineLostError, NotNowError } from "../../../src/runs/backend.js";
import { failureOf, setUp } from "./fixture.js";

const STEPS = (["specs", "create", "wait", "get"] as const).flatMap((call) =>
  (["before", "after"] as const).map((phase) => [phase, call] as const),
);

describe("a create whose answer is lost", () => {
  it.each([{}, { status: 503 }, { status: 200, body: "<p>" }])(
    "is repeated under the same ids after %j",
    async (failure) => {
      const { google, create, orderOf, callsOf } = await setUp();
      google.account.finishesAtOnce = true;
      google.failNext("create", { ...failure, phase: "after", times: 2 });
      await create(orderOf());
      const [first] = callsOf("create");
      expect(callsOf("create")).toEqual([first, first, first]);
      expect(google.created).toHaveLength(1);
    },
  );

  it.each([true, false])(
    "is found by its id when Google has forgotten the request (finished: %s)",
    async (isFinished) => {
      const { google, create, orderOf } = await setUp();
      google.account.remembersRequests = false;
      google.account.finishesAtOnce = isFinished;
      google.failNext("create", { phase: "after" });
      await create(orderOf());
      expect(google.account.operations.map(({ result }) => Object.keys(result!))).toEqual([
        ["response"],
        ["error"],
      ]);
      expect(google.created).toHaveLength(1);
    },
  );

  it.each([429, 401])("is not called refused for a later %i", async (status) => {
    const { google, backend, create, orderOf } = await setUp();
    const order = orderOf();
    google.account.finishesAtOnce = true;
    google.failNext("create", { phase: "after" });
    google.onCall = ({ name }) => name === "create" && google.failNext(name, { status, times: 2 });
    const error = await failureOf(backend.acquire(order));
    expect(error).not.toBeInstanceOf(NotNowError);
    expect(error).not.toBeInstanceOf(GateError);

    google.onCall = undefined;
    google.failNext("create", { times: 0 });
    await create(order);
    expect(google.created).toHaveLength(1);
  });

  it("is used when its own runtime is the reason why the repeat is refused", async () => {
    const { google, create, orderOf } = await setUp();
    google.failNext("create", { phase: "after" });
    google.onCall = ({ name }) =>
      name === "create" &&
      google.failNext(name, { status: 400, reason: "TOO_MANY_ACTIVE_RUNTIMES" });
    await create(orderOf());
    expect(google.created).toHaveLength(1);
  });
});

describe.each(STEPS)("a server that dies %s %s", (phase, call) => {
  async function interrupted() {
    const world = await setUp();
    const stranger = world.google.addStranger();
    const order = world.orderOf("t4");
    await Promise.all([
      world.dieAt(world.backend, call, phase),
      failureOf(world.backend.acquire(order)),
    ]);
    return { ...world, stranger, order, next: world.start() };
  }

  it("leaves the next to go on with the same VM", async () => {
    const { google, create, order, next, stranger } = await interrupted();
    await create(order, next);
    expect((await next.release(order)).hardware).toBe("t4");
    expect(google.created).toHaveLength(1);
    expect(google.runtimes()).toEqual([stranger]);
  });

  it("leaves the next to release it without sending a create", async () => {
    const { google, order, next, stranger, callsOf } = await interrupted();
    const creates = callsOf("create").length;
    const { hardware } = await next.release(order);
    expect(hardware).toBe(creates > 0 ? "t4" : undefined);
    expect(callsOf("create")).toHaveLength(creates);
    expect(google.runtimes()).toEqual([stranger]);
  });
});

describe("an order", () => {
  it("gets one VM when two servers ask at once", async () => {
    const { google, backend, start, orderOf } = await setUp();
    const order = orderOf();
    google.failNext("get", { status: 418, times: Infinity });
    await Promise.all([backend, backend, start()].map((each) => failureOf(each.acquire(order))));
    expect(google.created).toHaveLength(1);
  });

  it("is not sent while it cannot be stored", async () => {
    const { backend, orderOf, breakStore, callsOf } = await setUp();
    breakStore();
    await expect(backend.acquire(orderOf())).rejects.toMatchObject({ code: "storage_failed" });
    expect(callsOf("create")).toEqual([]);
  });

  it("gets no second VM when its first has gone", async () => {
    const { google, backend, start, create, orderOf } = await setUp();
    const order = orderOf();
    await google.vanish((await create(order)).id);
    await expect(backend.acquire(order)).rejects.toBeInstanceOf(MachineLostError);
    await expect(start().acquire(order)).rejects.toBeInstanceOf(MachineLostError);
    expect(await start().find(order)).toBeUndefined();
    expect(google.created).toHaveLength(1);
  });

  it("gets none after its release, even if it never had one", async () => {
    const { google, backend, start, orderOf } = await setUp();
    const order = orderOf();
    await backend.release(order);
    await expect(start().acquire(order)).rejects.toBeInstanceOf(MachineLostError);
    expect(google.calls).toEqual([]);
  });

  it("is not called lost for a 404 that is not Google's", async () => {
    const { google, backend, create, orderOf } = await setUp();
    const order = orderOf();
    await create(order);
    google.failNext("get", { status: 404, body: "<h1>Not found</h1>" });
    await expect(backend.find(order)).rejects.toThrow("HTTP 404");
  });

  it("is waited for only so long while it is stuck allocating, and then picked up", async () => {
    const { google, backend, create, orderOf, clock, callsOf } = await setUp();
    const order = orderOf("a100", "h100");
    google.holdCreates();
    google.onCall = ({ name }) => name === "wait" && clock.advance(MINUTE);
    await expect(backend.acquire(order)).rejects.toThrow("still setting up");
    expect(await backend.find(order)).toBeUndefined();

    google.finishCreates();
    expect((await create(order)).spec.accelerator).toBe("A100");
    expect(callsOf("create")).toHaveLength(1);
  });

  it("is let go at once on an abort, and its create is still seen to", async () => {
    const { google, backend, orderOf } = await setUp();
    const order = orderOf();
    const stop = new AbortController();
    const acquiring = failureOf(backend.acquire(order, stop.signal));
    google.onCall = async ({ name }) => {
      if (name !== "create") return;
      stop.abort(new Error("Enough."));
      await acquiring;
    };
    expect((await acquiring).message).toBe("Enough.");
    expect((await backend.release(order)).hardware).toBe("cpu");
    expect(google.created).toMatchObject([{ endedBy: "delete" }]);
  });
});
