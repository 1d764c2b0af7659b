import { describe, expect, it } from "vitest";
import { MINUTE } from "../../../src/base/clock.js";
import { GateError } from "../../../src/base/errors.js";
import { NotNowError } from "../../../src/runs/backend.js";
import { failureOf, setUp, type World } from "./fixture.js";

function kindOf(error: Error): string {
  if (error instanceof NotNowError) return `wait for ${error.waitsFor}`;
  return error instanceof GateError ? error.code : "call again";
}

async function outcomeIn({ backend, google, clock, orderOf }: World, hardware = "a100") {
  const order = orderOf(hardware);
  const error = await failureOf(backend.acquire(order));
  clock.advance(MINUTE);
  const holding = await backend.release(order);
  return { kind: kindOf(error), message: error.message, holding, created: google.created };
}

function refusal(kind: string, words: string) {
  return { kind, message: expect.stringContaining(words), holding: { seconds: 0 }, created: [] };
}

const REASONS = [
  ["TOO_MANY_ACTIVE_RUNTIMES", "wait for capacity", "Manage sessions"],
  ["QUOTA_EXCEEDED_USAGE_TIME", "backend_unavailable", "buy units"],
  ["DENYLISTED", "backend_unavailable", "appeal"],
  ["A_REASON_NOBODY_KNOWS", "wait for capacity", "no a100 free"],
];

describe("a refusal holds nothing and gives the next step", () => {
  it.each(REASONS)("%s inside the operation: %s", async (reason, kind, words) => {
    const world = await setUp();
    world.google.refuseNextCreate({ reason });
    expect(await outcomeIn(world)).toEqual(refusal(kind, words));
  });

  it.each(REASONS)("%s as an HTTP error: %s", async (reason, kind, words) => {
    const world = await setUp();
    world.google.failNext("create", { status: 400, reason });
    expect(await outcomeIn(world)).toEqual(refusal(kind, words));
  });

  it.each([
    [3, "a100", "hardware_unavailable", "COLAB_GATE_RUNTIME_VERSION"],
    [7, "a100", "hardware_unavailable", "Colab plan"],
    [8, "cpu", "wait for capacity", "no cpu free"],
    [9, "cpu", "hardware_unavailable", "open Colab"],
    [14, "a100", "wait for capacity", "no a100 free"],
  ])("code %i for %s in the first answer: %s", async (code, hardware, kind, words) => {
    const world = await setUp();
    world.google.account.finishesAtOnce = true;
    world.google.refuseNextCreate({ code });
    expect(await outcomeIn(world, hardware)).toEqual(refusal(kind, words));
  });

  it.each([
    ["create", { status: 400 }, "hardware_unavailable", "does not accept"],
    ["create", { status: 401 }, "wait for admin", "colab-gate login"],
    ["create", { status: 403 }, "hardware_unavailable", "admitted"],
    ["create", { status: 403, reason: "SERVICE_DISABLED" }, "backend_unavailable", "enable"],
    [
      "create",
      { status: 403, reason: "ACCESS_TOKEN_SCOPE_INSUFFICIENT" },
      "backend_unavailable",
      "colab-gate login",
    ],
    ["create", { status: 429 }, "wait for capacity", "limiting"],
    ["create", { status: 503 }, "wait for capacity", "HTTP 503"],
    ["specs", { status: 403 }, "backend_unavailable", "allowlist"],
    ["specs", { status: 429 }, "wait for capacity", "limiting"],
  ] as const)("%s with %j: %s", async (call, failure, kind, words) => {
    const world = await setUp();
    world.google.failNext(call, { ...failure, times: Infinity });
    expect(await outcomeIn(world)).toEqual(refusal(kind, words));
    expect(world.callsOf(call).length).toBeLessThanOrEqual(3);
  });

  it.each([false, true])("a revoked grant, with the hardware known: %s", async (isKnown) => {
    const world = await setUp();
    if (isKnown) await world.backend.hardware();
    world.oauth.revoke();
    expect(await outcomeIn(world)).toEqual(refusal("wait for admin", "colab-gate login"));
  });
});

describe("a list of hardware", () => {
  it("gets the first that is offered and free", async () => {
    const { google, create, orderOf, backend } = await setUp();
    google.setCapacity("A100", 0);
    const order = orderOf("abacus", "a100", "l4", "t4");
    expect((await create(order)).spec.accelerator).toBe("L4");
    expect(google.created).toHaveLength(1);
    expect((await backend.release(order)).hardware).toBe("l4");
  });

  it("waits if any of it may come free, and never gets other hardware", async () => {
    const { google, backend, orderOf } = await setUp();
    google.refuseNextCreate({ code: 7 });
    google.setCapacity("A100", 0);
    google.setCapacity("L4", 0);
    const error = await failureOf(backend.acquire(orderOf("h100", "a100", "l4")));
    expect(error).toBeInstanceOf(NotNowError);
    expect(error.message).toContain("no a100 or l4 free");
    expect(google.created).toEqual([]);
  });

  it("is tried no further once the account is blocked, and the admins are told", async () => {
    const { google, backend, orderOf, callsOf, alerts } = await setUp();
    google.refuseNextCreate({ reason: "DENYLISTED" });
    await expect(backend.acquire(orderOf("a100", "t4"))).rejects.toThrow("blocked");
    expect(callsOf("create")).toHaveLength(1);
    expect(alerts()).toEqual([expect.stringContaining("blocked the account")]);
  });
});

describe("an order that had to wait", () => {
  it("is asked for under new ids, and its waiting is not counted", async () => {
    const { google, backend, orderOf, create, clock, callsOf } = await setUp();
    google.account.maxRuntimes = 1;
    const stranger = google.addStranger();
    const order = orderOf("t4");
    await expect(backend.acquire(order)).rejects.toBeInstanceOf(NotNowError);
    expect(google.runtimes()).toEqual([stranger]);

    await google.vanish(stranger);
    clock.advance(90 * MINUTE);
    const again = { ...order, giveBackAt: clock.now() + 10 * MINUTE };
    await create(again);
    clock.advance(2 * MINUTE);
    expect(await backend.release(again)).toEqual({ hardware: "t4", seconds: 120 });
    expect(new Set(callsOf("create").flatMap(({ query }) => Object.values(query))).size).toBe(4);
  });

  it("gets no runtime once its time is over", async () => {
    const { backend, orderOf, clock, callsOf } = await setUp();
    const order = orderOf();
    clock.advance(60 * MINUTE);
    await expect(backend.acquire(order)).rejects.toThrow("time was over");
    expect(callsOf("create")).toEqual([]);
  });
});
