import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { MINUTE } from "../../../src/base/clock.js";
import { failureOf, setUp } from "./fixture.js";

const KINDS = ["cpu", "t4", "l4", "a100", "g4", "h100", "v5e1", "v6e1"];

describe("hardware", () => {
  it("is what the account is eligible for, asked once and then now and then", async () => {
    const { backend, google, clock, callsOf } = await setUp();
    for (const spec of google.account.specs) spec.eligible = /NONE|L4/.test(spec.key.accelerator);
    expect(await backend.hardware()).toEqual(["cpu", "cpu-highmem", "l4", "l4-highmem"]);

    for (const spec of google.account.specs) spec.eligible = true;
    expect(await backend.hardware()).not.toContain("a100");
    expect(callsOf("specs")).toHaveLength(1);
    clock.advance(10 * MINUTE);
    await expect.poll(() => backend.hardware()).toEqual(expect.arrayContaining(KINDS));
  });

  it("is the documented list until Google has answered, and the last known after", async () => {
    const { backend, google, clock, logged } = await setUp();
    google.account.specs.length = 1;
    google.failNext("specs", { status: 403 });
    expect(await backend.hardware()).toEqual(expect.arrayContaining([...KINDS, "a100-highmem"]));
    clock.advance(MINUTE);
    expect(await backend.hardware()).toEqual(["cpu"]);

    google.failNext("specs", { status: 403 });
    clock.advance(10 * MINUTE);
    await backend.hardware();
    await expect.poll(() => logged).toHaveLength(2);
    expect(await backend.hardware()).toEqual(["cpu"]);
  });

  it.each([
    ["a100", "A100", "SHAPE_STANDARD"],
    ["a100-highmem", "A100", "SHAPE_HIGHMEM"],
    ["l4", "L4", "SHAPE_HIGHMEM"],
    ["cpu", "NONE", "SHAPE_STANDARD"],
  ])("%s is asked for as %s with %s", async (name, accelerator, shape) => {
    const { create, orderOf } = await setUp();
    expect(await create(orderOf(name))).toMatchObject({
      spec: { accelerator, shape },
      version: undefined,
    });
  });

  it("is never the dearer shape in place of one that the account may not have", async () => {
    const { backend, google, orderOf } = await setUp();
    google.account.specs.find(({ key }) => key.accelerator === "A100")!.eligible = false;
    await expect(backend.acquire(orderOf("a100"))).rejects.toMatchObject({
      code: "hardware_unavailable",
      message: expect.stringContaining("a100-highmem"),
    });
    expect(google.created).toEqual([]);
  });

  it("has the image that the setting pins", async () => {
    const { create, orderOf, start } = await setUp();
    const pinned = start({ COLAB_GATE_RUNTIME_VERSION: "2026.07" });
    expect((await create(orderOf(), pinned)).version).toBe("2026.07");
  });
});

describe("the sign-in", () => {
  it("is a problem only when there is none, and then Google is asked nothing", async () => {
    const { backend, start, google, oauth } = await setUp();
    oauth.revoke();
    expect(await backend.problem()).toBeUndefined();
    const without = start({ GOOGLE_REFRESH_TOKEN: undefined });
    expect(await without.problem()).toContain("colab-gate login");
    expect(await without.hardware()).toContain("t4");
    expect(await without.balance()).toBeUndefined();
    expect(google.calls).toEqual([]);
  });

  it("gives another token when Google refuses one", async () => {
    const { backend, oauth, tokens } = await setUp();
    await backend.probe();
    oauth.expireAccessTokens();
    expect((await backend.probe()).tier).toBe("pro_plus");
    expect(tokens.size).toBe(2);
  });

  it.each([{}, { status: 503 }, { status: 403 }, { status: 401 }, { status: 200, body: "<p>" }])(
    "leaves no token in an error or the log after %j",
    async (failure) => {
      const { backend, google, orderOf, tokens, logged } = await setUp();
      google.failNext("create", { ...failure, times: Infinity });
      const error = await failureOf(backend.acquire(orderOf()));
      expect(error.cause).toBeUndefined();
      const all = inspect([error, logged], { depth: null, showHidden: true });
      expect(tokens.size).toBeGreaterThan(0);
      expect([...tokens].filter((token) => all.includes(token))).toEqual([]);
    },
  );
});

describe("a probe", () => {
  it("tells the tier and the hardware, and allocates nothing", async () => {
    const { backend, google } = await setUp();
    google.account.tier = "SUBSCRIPTION_TIER_FREE";
    google.account.specs.length = 1;
    expect(await backend.probe()).toEqual({ tier: "free", hardware: ["cpu"] });
    expect(google.account.operations).toEqual([]);
  });

  it.each([
    [{ status: 403, reason: "SERVICE_DISABLED" }, "enable colaboratory.googleapis.com"],
    [{ status: 403 }, "allowlist"],
    [{ status: 401 }, "colab-gate login"],
    [{}, "Check the network"],
  ])("gives the next step after %j", async (failure, step) => {
    const { backend, google } = await setUp();
    google.failNext("list", { ...failure, times: Infinity });
    await expect(backend.probe()).rejects.toThrow(step);
  });
});

describe("the balance", () => {
  it("is Google's, and is kept for a moment", async () => {
    const { backend, google, clock } = await setUp();
    google.account.balance = 41.5;
    expect(await backend.balance()).toBe(41.5);
    google.account.balance = 0;
    expect(await backend.balance()).toBe(41.5);
    clock.advance(MINUTE);
    expect(await backend.balance()).toBe(0);
  });

  it.each([{}, { status: 403 }, { status: 200, body: "<p>" }])(
    "is unknown after %j",
    async (failure) => {
      const { backend, google, callsOf } = await setUp();
      google.failNext("balance", failure);
      expect(await backend.balance()).toBeUndefined();
      expect(callsOf("balance")).toHaveLength(1);
    },
  );

  it("is not asked for without its address", async () => {
    const { start, google } = await setUp();
    expect(await start({ COLAB_BALANCE_URL: undefined }).balance()).toBeUndefined();
    expect(google.calls).toEqual([]);
  });
});
