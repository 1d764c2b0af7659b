import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { inflateSync } from "node:zlib";
import { expect, it } from "vitest";
import { packagePath } from "../../../src/base/package.js";
import { Run } from "../run.js";
import { python, temporaryGate } from "./fixture.js";

const { backend, root } = temporaryGate({ sandbox: "auto" });
const source = readFileSync(packagePath("examples/nbody.py"), "utf8");

it("runs examples/nbody.py, with the same output as plain Python gives", async () => {
  const end = await Run.toEnd(backend, source, { entry: "nbody.py", params: { years: 100 } });
  expect(end).toMatchObject({
    outcome: "completed",
    result: { years: 100, steps: 4000 },
    progress: { fraction: 1, message: "year 100" },
    files: [{ name: "energy.csv" }, { name: "orbits.png" }],
  });
  expect(end.result.max_energy_drift).toBeLessThan(1e-5);

  const png = (await end.run.bytes("work/orbits.png"))!;
  const pixels = inflateSync(png.subarray(png.indexOf("IDAT") + 4));
  expect(pixels).toHaveLength((1 + 3 * png.readUInt32BE(16)) * png.readUInt32BE(20));

  const shortened = source.replace(/^years = .*/m, "years = 100");
  const plain = execFileSync((await python()).executable, ["-c", shortened], { cwd: root });
  expect(plain.toString()).toBe(end.stdout);
});
