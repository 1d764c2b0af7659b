import { ClassicLevel } from "classic-level";
import { codeOf, messageOf } from "../base/errors.js";
import type { Home } from "../config/home.js";

export class HomeInUseError extends Error {}

/**
 * Makes this process the home's one owner, and returns the function that gives the home up.
 *
 * It takes a lock of the operating system, which a crash frees at once and a sleep does not.
 * Node has no call for one, so an empty LevelDB, which holds one while it is open, stands in.
 */
export async function lockHome(home: Home): Promise<() => Promise<void>> {
  const lock = new ClassicLevel(home.lock);
  try {
    await lock.open();
  } catch (error) {
    const cause = error instanceof Error ? error.cause : error;
    if (codeOf(cause) === "LEVEL_LOCKED") {
      throw new HomeInUseError(
        `A server already runs for ${home.path}. See \`colab-gate status\` and \`colab-gate stop\`.`,
      );
    }
    const advice = codeOf(cause) === "LEVEL_CORRUPTION" ? " It holds no data: delete it." : "";
    throw new Error(`Cannot lock ${home.lock}: ${messageOf(cause)}.${advice}`, { cause: error });
  }
  return () => lock.close();
}
