import { readFileSync } from "node:fs";
import { packagePath } from "../src/base/package.js";

/** What the demo's agent asks for, and where it runs. */
export interface Scenario {
  readonly settings: Readonly<Record<string, string>>;
  /** What a reader must know about the set-up. */
  readonly about: string;
  readonly what: string;
  readonly upload: Readonly<Record<string, unknown>>;
  readonly run: Readonly<Record<string, unknown>>;
  /** What the outside saw. It throws if that is not as it should be. */
  readonly verdict?: () => string;
  readonly close?: () => Promise<void>;
}

export function example(name: string): string {
  return readFileSync(packagePath(`examples/${name}`), "utf8");
}

export const onThisComputer: Scenario = {
  settings: { COLAB_GATE_RATES: "local/cpu=6" },
  about:
    "The code runs on this computer and costs nothing. The demo prices it at 6 units an hour,\n" +
    "to show a budget at work.",
  what: "examples/nbody.py",
  upload: { code: example("nbody.py"), filename: "nbody.py" },
  run: {
    max_minutes: 5,
    reason: "Check that the integrator conserves energy before I build on it.",
  },
};
