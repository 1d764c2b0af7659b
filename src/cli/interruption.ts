import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** On Ctrl-C or the like, calls `lastWord` and exits as a shell expects of a process that was ended. */
export function onInterruption(lastWord: () => void): void {
  for (const signal of SIGNALS) {
    process.once(signal, () => {
      lastWord();
      process.exit(128 + constants.signals[signal]);
    });
  }
}
