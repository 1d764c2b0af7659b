import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { packagePath } from "../../../src/base/package.js";
import { notebookContract } from "../notebook-contract.js";
import { hasNotebookTools } from "../notebook-contract/notebooks.js";
import { Run } from "../run.js";
import { describeWith } from "../tools.js";
import { python, temporaryGate } from "./fixture.js";

const { backend } = temporaryGate({ sandbox: "auto" });

notebookContract({ backend: () => backend }, "all");

describeWith("nbclient, ipykernel and matplotlib", hasNotebookTools, "examples/fit.ipynb", () => {
  it("finds the half-life, and comes back as a valid notebook", async () => {
    const read = (name: string) => readFileSync(packagePath(`examples/${name}`), "utf8");
    const end = await Run.toEnd(backend, read("fit.ipynb"), {
      entry: "fit.ipynb",
      params: { resamples: 20 },
      files: { "measurements.csv": read("measurements.csv") },
    });
    expect(end.result.half_life_minutes).toBeCloseTo(24 * Math.LN2, 0);
    expect(end.files.map(({ name }) => name)).toEqual([
      "fit.executed.ipynb",
      "fitted.csv",
      "plots/cell-007-1.png",
    ]);
    const validate = "import json, nbformat, sys; nbformat.validate(json.load(sys.stdin))";
    const input = await end.run.text("work/fit.executed.ipynb");
    execFileSync((await python()).executable, ["-c", validate], { input });
  });
});
