import path from "node:path";
import pLimit from "p-limit";
import { GateError } from "../../base/errors.js";
import type { CodeChecker, CodeReport } from "../../runs/backend.js";
import { COLAB_FOLDER, runCommand } from "./commands.js";
import type { Python, PythonLocator } from "./python.js";

const TIMEOUT_MS = 10_000;
/** An upload needs no approval, so it must not be a way to start Pythons without end. */
const MAX_AT_ONCE = 2;

export function pythonCodeChecker(python: PythonLocator): CodeChecker {
  const inTurn = pLimit(MAX_AT_ONCE);
  return async (filename, code) => {
    try {
      return await inTurn(check, await python(), filename, code);
    } catch (error) {
      if (error instanceof GateError) return unchecked(filename, error.message);
      throw error;
    }
  };
}

async function check(python: Python, filename: string, code: string): Promise<CodeReport> {
  const kind = filename.endsWith(".ipynb") ? "notebook" : "script";
  const outcome = await runCommand(
    [python.executable, "-I", "-S", path.join(COLAB_FOLDER, "check.py"), kind],
    { environment: python.environment, timeoutMs: TIMEOUT_MS, input: code },
  );
  if (outcome.ended === "by_signal" && !outcome.reason.includes("SIGKILL")) {
    // Some versions of Python overflow their stack where others raise RecursionError.
    const message = "the code is nested too deeply to compile";
    return { error: { message, line: 1, column: 1, text: "" }, warnings: [] };
  }
  if (outcome.ended !== "well")
    return unchecked(filename, `Python was asked, but ${outcome.reason}.`);
  const report: CodeReport = JSON.parse(outcome.stdout);
  return { ...report, warnings: report.warnings.map((warning) => `${filename}, ${warning}`) };
}

function unchecked(filename: string, why: string): CodeReport {
  return { warnings: [`The syntax of ${filename} was not checked. ${why}`] };
}
