import type { Environment } from "../config/environment.js";
import type { Home } from "../config/home.js";

/** What every command starts from. */
export interface Context {
  readonly home: Home;
  readonly environment: Environment;
}

export interface ListingOptions {
  readonly json?: boolean;
}
