import { execFileSync, spawnSync } from "node:child_process";
import { packagePath } from "../src/base/package.js";
import { example, type Scenario } from "./scenario.js";

/** What a Colab VM has, and so what the simulated one needs. */
const PACKAGES = ["jupyter_server", "ipykernel", "nbclient", "numpy", "matplotlib"];

function hasPackages(python: string): boolean {
  const check =
    "import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))";
  return spawnSync(python, ["-c", check, ...PACKAGES]).status === 0;
}

/** The user's Python if it will do, and otherwise one in the checkout's .venv. */
function pythonWithJupyter(): string {
  if (hasPackages("python3")) return "python3";
  const python = packagePath(".venv/bin/python");
  if (hasPackages(python)) return python;
  console.log("Installing Jupyter into .venv, for the simulated VM…");
  execFileSync("python3", ["-m", "venv", packagePath(".venv")], { stdio: "inherit" });
  execFileSync(python, ["-m", "pip", "install", "-q", "--disable-pip-version-check", ...PACKAGES], {
    stdio: "inherit",
  });
  return python;
}

export async function onSimulatedColab(): Promise<Scenario> {
  // Before the stand-in is loaded, which reads it.
  process.env.COLAB_GATE_PYTHON = pythonWithJupyter();
  const { startGoogle } = await import("../tests/stand-ins/google/google.js");
  const { colab, settings, close } = await startGoogle();
  await colab.warm(1);
  return {
    settings,
    about:
      "Google is simulated: the real googleapis client talks to a stand-in on this computer, whose\n" +
      '"A100" is a real Jupyter server with no GPU. Nothing is billed.',
    what: "examples/fit.ipynb, with a requirement and an input file",
    upload: {
      code: example("fit.ipynb"),
      filename: "fit.ipynb",
      requirements: ["numpy>=1.20"],
      files: [{ name: "measurements.csv", text: example("measurements.csv") }],
    },
    run: {
      hardware: "a100",
      max_minutes: 120,
      execution_params: { resamples: 50_000 },
      reason: "Fit the cooling curve, with enough resamples to trust its error bar.",
    },
    verdict() {
      const [made, left] = [colab.created.length, colab.runtimes().length];
      if (made !== 1 || left !== 0) throw new Error(`${made} VMs were made, and ${left} are left.`);
      return `VMs that the simulated Google made: ${made}. Still there: ${left}.`;
    },
    close,
  };
}
