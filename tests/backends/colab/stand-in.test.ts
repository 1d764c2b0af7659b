import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { describe, expect, it, onTestFinished } from "vitest";
import { HOUR, MINUTE } from "../../../src/base/clock.js";
import { ColabStandIn } from "../../stand-ins/google/colab.js";
import { TestClock } from "../../support/clock.js";

const SCHEMAS = new URL("../../../../shared/data/google/", import.meta.url);
const T4 = { variant: "VARIANT_GPU", accelerator: "T4", shape: "SHAPE_STANDARD" };

async function standIn() {
  const clock = new TestClock();
  const isValidToken = (token: string): boolean => token === "good";
  const google = await ColabStandIn.start({ isValidToken, clock, reclaimAfterMs: 10 * MINUTE });
  onTestFinished(() => google.close());
  const ask = async (call: string, body?: object, token = "good") => {
    const [method, path] = call.split(" ");
    const headers = { Authorization: `Bearer ${token}` };
    const reply = await fetch(google.url + path, { method, headers, body: JSON.stringify(body) });
    return { status: reply.status, json: (await reply.json()) as any };
  };
  const create = async (id: string, requestId = randomUUID()) => {
    const call = `POST /v1beta/runtimes?runtimeId=${id}&requestId=${requestId}`;
    return (await ask(call, { runtimeSpec: T4 })).json;
  };
  return { google, clock, ask, create };
}

describe("the Colab stand-in", () => {
  it.each([
    ["POST /v1beta/runtimes?runtimeId=run_1", { runtimeSpec: T4 }, 400],
    ["POST /v1beta/runtimes?requestId=1", { runtimeSpec: T4 }, 400],
    ["POST /v1beta/runtimes", { runtimeSpec: { ...T4, shape: undefined } }, 400],
    ["POST /v1beta/runtimes", { runtimeSpec: T4, labels: {} }, 400],
    ["GET /v1beta/runtimes?pageSize=1", undefined, 400],
    ["GET /v1/operations/none:wait?timeout=30", undefined, 400],
    ["DELETE /v1beta/runtimes/none", undefined, 404],
    ["DELETE /v1beta/runtimes/none?allowMissing=true", undefined, 200],
  ])("answers %s with %j by %i", async (call, body, status) => {
    const { ask } = await standIn();
    expect((await ask(call, body)).status).toBe(status);
    expect((await ask(call, body, "bad")).json.error.status).toBe("UNAUTHENTICATED");
  });

  it("knows a request again, and leaves out what is false or empty", async () => {
    const { ask, create } = await standIn();
    expect((await ask("GET /v1beta/runtimes")).json).toEqual({});
    const requestId = randomUUID();
    const operation = await create("one", requestId);
    expect(Object.keys(operation)).toEqual(["name", "metadata"]);
    expect(await create("one", requestId)).toEqual(operation);
    expect(await create("one")).toMatchObject({ done: true, error: { code: 6 } });
  });

  it("turns away a missing or expired proxy token, and reclaims an unattended VM", async () => {
    const { google, clock, ask, create } = await standIn();
    const { name } = await create("one");
    const { url, token } = (await ask(`GET /v1/${name}:wait`)).json.response.connectionInfo;
    expect((await fetch(`${url}/api`)).status).toBe(401);
    clock.jump(HOUR);
    const headers = { "X-Colab-Runtime-Proxy-Token": token };
    expect((await fetch(`${url}/api`, { headers })).status).toBe(404);
    clock.advance(MINUTE);
    await expect.poll(() => google.created[0]?.endedBy).toBe("reclaim");
    expect((await fetch(`${url}/api`)).status).toBe(404);
  });

  it.skipIf(!existsSync(SCHEMAS))("follows Google's schemas (needs a copy of them)", async () => {
    const ajv = new Ajv({ strict: false, validateFormats: false });
    for (const name of ["colab-v1beta", "colab-operations-v1"]) {
      const { components } = JSON.parse(
        readFileSync(new URL(`${name}.openapi.json`, SCHEMAS), "utf8"),
      );
      // Google gives it to its own clients only.
      const { ConnectionInfo: info } = components.schemas;
      if (info) info.required = info.required.filter((field: string) => field !== "endpoint");
      // The schemas allow any other field, so a misspelt one would pass.
      for (const [type, schema] of Object.entries<any>(components.schemas)) {
        if (!schema.properties || type === "BaseOperation") continue;
        schema.properties["@type"] = { type: "string" };
        schema.additionalProperties = false;
      }
      ajv.addSchema({ components }, name);
    }
    const faultsOf = (type: string, value: unknown, file = "colab-v1beta") =>
      ajv.validate(`${file}#/components/schemas/${type}`, value) ? [] : ajv.errors;

    const { google, ask, create } = await standIn();
    const get = async (path: string) => (await ask(`GET ${path}`)).json;
    const begun = await create("one");
    const made = await get(`/v1/${begun.name}:wait`);
    google.refuseNextCreate({ reason: "DENYLISTED" });
    const refused = await get(`/v1/${(await create("two")).name}`);
    expect(
      [
        ...[begun, made, refused].map((each) => faultsOf("CreateRuntimeOperation", each)),
        faultsOf("ErrorInfo", refused.error.details[0]),
        faultsOf("Runtime", await get("/v1beta/runtimes/one")),
        faultsOf("ListRuntimesResponse", await get("/v1beta/runtimes")),
        faultsOf("ListRuntimeSpecsResponse", await get("/v1beta/runtimespecs")),
        faultsOf("Subscription", await get("/v1beta/subscription")),
        faultsOf("ListOperationsResponse", await get("/v1/operations"), "colab-operations-v1"),
      ].flat(),
    ).toEqual([]);
    expect(made.response.connectionInfo).not.toHaveProperty("endpoint");
    expect(faultsOf("Runtime", { ...made.response, state: "READY" })).not.toEqual([]);
  });
});
