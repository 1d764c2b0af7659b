import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { locatePython } from "../../../src/backends/local/python.js";
import { python, temporaryGate } from "./fixture.js";

const gate = temporaryGate();

function writeProgram(name: string, script: string): string {
  const file = path.join(gate.root, name);
  writeFileSync(file, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return file;
}

it("goes through a shim once, and then straight to the real Python", async () => {
  const { executable } = await python();
  const calls = path.join(gate.root, "calls");
  writeProgram("python3", `echo called >> "${calls}"; echo chatter; exec "$CHOSEN" "$@"`);
  const locate = locatePython(undefined, { PATH: gate.root, CHOSEN: executable });

  const found = await Promise.all([locate(), locate()]);

  expect([...found, await locate()].map((one) => one.executable)).toEqual(
    Array(3).fill(executable),
  );
  expect(readFileSync(calls, "utf8")).toBe("called\n");
});

it("names the setting when there is no Python, and finds one that is installed later", async () => {
  const locate = locatePython(path.join(gate.root, "later"), process.env);
  await expect(locate()).rejects.toMatchObject({
    code: "backend_unavailable",
    message: expect.stringContaining("COLAB_GATE_PYTHON"),
  });
  const backend = gate.create({ python: locate, sandbox: "auto" });
  expect(await backend.isSandboxed()).toBe(false);

  writeProgram("later", `exec "${(await python()).executable}" "$@"`);
  expect((await locate()).version[0]).toBe(3);
});

it("refuses a Python that is too old, and a program that is none", async () => {
  const answer = JSON.stringify({ ...(await python()), environment: {}, version: [3, 8] });
  await expect(locatePython(writeProgram("old", `echo '${answer}'`), {})()).rejects.toThrow(
    "it is version 3.8",
  );
  await expect(locatePython(writeProgram("other", "echo hello"), {})()).rejects.toThrow(
    "does not answer like Python",
  );
});
