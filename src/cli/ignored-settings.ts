import { KEY_SETTING } from "../config/keys.js";
import { serverEnvironment } from "../server/launcher.js";
import type { Context } from "./context.js";

/** A sentence on the settings in this command's environment that a server it starts will not see. */
export function ignoredSettings({ home, environment }: Context): string | undefined {
  // The command itself uses the keys.
  const ignored = serverEnvironment(home, environment).ignored.filter(
    (name) => !Object.values(KEY_SETTING).some((key) => name.startsWith(key)),
  );
  if (ignored.length === 0) return undefined;
  return `Settings come from ${home.envFile}, so these in this command's environment are ignored: ${ignored.join(", ")}.`;
}
