import { setTimeout as sleep } from "node:timers/promises";
import { warn } from "./output.js";

const RETRY_MS = 2000;

/** The server answers, but its database or its blobs do not. */
export class OutageError extends Error {}

/** For a command that waits anyway: its failure would be taken for the run's. */
export async function pastOutage<T>(read: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof OutageError)) throw error;
      if (tries === 1) warn(`${error.message} Waiting for that to pass.`);
      await sleep(RETRY_MS);
    }
  }
}
