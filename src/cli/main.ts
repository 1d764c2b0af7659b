#!/usr/bin/env node
import { isatty } from "node:tty";
import { Command, CommanderError, InvalidArgumentError } from "commander";
import { messageOf, UsageError } from "../base/errors.js";
import { VERSION } from "../base/package.js";
import { processEnvironment } from "../config/environment.js";
import { locateHome } from "../config/home.js";
import type { Context } from "./context.js";
import { warn } from "./output.js";

const program = new Command("colab-gate")
  .description("Lets an AI agent run Python without being trusted with the bill.")
  .version(VERSION)
  .option("--home <folder>", "where settings and state are (default: COLAB_GATE_HOME)")
  .showSuggestionAfterError()
  .exitOverride();

function context(): Context {
  const { home } = program.opts<{ home?: string }>();
  const environment = { ...processEnvironment(), ...(home && { COLAB_GATE_HOME: home }) };
  return { home: locateHome(environment), environment };
}

function positive(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number above zero, such as 20.");
}

const JSON_OPTION = ["--json", "print JSON"] as const;

// Each command is loaded when it is run, so that the bridge stays small.
program
  .command("serve")
  .description("run the server in the foreground")
  .action(async () => (await import("./serve.js")).serve(context()));
program
  .command("stdio")
  .description("speak MCP on standard input and output, starting the server if need be")
  .action(async () => (await import("./stdio.js")).stdio(context()));
program
  .command("status")
  .description("show the server, its spending and anything that is going wrong")
  .option(...JSON_OPTION)
  .action(async (options) => (await import("./status.js")).status(context(), options));
program
  .command("stop")
  .description("stop the server, and return once it has gone")
  .action(async () => (await import("./stop.js")).stop(context()));
program
  .command("login")
  .description("sign in to Google, for runs on Colab")
  .option("--no-browser", "for a machine with no browser: sign in on another one")
  .action(async (options) => (await import("./login.js")).login(context(), options));
program
  .command("requests")
  .description("list the requests that wait for a decision, or show one with its code")
  .argument("[id]")
  .option(...JSON_OPTION)
  .action(async (id, options) => (await import("./requests.js")).requests(context(), id, options));
program
  .command("approve")
  .description("approve a request")
  .argument("<id>")
  .option("--max-minutes <n>", "lower the time cap", positive)
  .option("--note <text>", "a note for the agent")
  .action(async (id, options) =>
    (await import("./decide.js")).decide(context(), "approve", id, options),
  );
program
  .command("deny")
  .description("deny a request")
  .argument("<id>")
  .option("--note <text>", "a note for the agent")
  .action(async (id, options) =>
    (await import("./decide.js")).decide(context(), "deny", id, options),
  );
program
  .command("wait")
  .description("block until a run or a request ends; exit with 0 if it went well")
  .argument("<id>")
  .option(...JSON_OPTION)
  .action(async (id, options) => (await import("./wait.js")).wait(context(), id, options));
program
  .command("pause")
  .description("start no further run; runs are still accepted, approved and queued")
  .action(async () => (await import("./pause.js")).pause(context()));
program
  .command("resume")
  .description("start queued runs again")
  .action(async () => (await import("./pause.js")).resume(context()));
program
  .command("audit")
  .description("show the latest events")
  .option("--verify", "check the hash chain of all events instead")
  .option("--limit <n>", "how many to show", positive, 50)
  .option(...JSON_OPTION)
  .action(async (options) => (await import("./audit.js")).audit(context(), options));

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", () => process.exit());
process.stderr.on("error", () => {});

try {
  const words = process.argv.slice(2);
  const hasNoCommand = /^(--home(=|\0)[^\0]*)?$/.test(words.join("\0"));
  // An MCP client starts the bare command.
  await program.parseAsync(hasNoCommand && !isatty(0) ? [...words, "stdio"] : words, {
    from: "user",
  });
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : 2);
  warn(messageOf(error));
  process.exit(error instanceof UsageError ? 2 : 1);
}
