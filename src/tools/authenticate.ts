import { z } from "zod";
import { SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { defineTool, type Reply } from "./tool.js";

interface Credentials {
  readonly hasOAuthClient: boolean;
  readonly inUse?: {
    readonly source: "login" | "refresh_token" | "credentials_file";
    readonly isServiceAccount: boolean;
    /** Why it is known not to work, with the next step. */
    readonly problem?: string;
  };
}

/** Neither the answers nor the errors hold a credential or a path. */
export interface GoogleStatus {
  /** Asks Google nothing. */
  credentials(): Promise<Credentials>;
  /** Asks Google now, and allocates nothing. Rejects with the cause and the next step. */
  probe(): Promise<{ tier: string; hardware: string[] }>;
}

const MODES = ["service_account", "oauth_refresh", "interactive_setup"] as const;
type Mode = (typeof MODES)[number];

/** MCP clients give up at about 60. */
const PROBE_SECONDS = 45;

function modeOf({ source, isServiceAccount }: NonNullable<Credentials["inUse"]>): Mode {
  if (isServiceAccount) return "service_account";
  return source === "login" ? "interactive_setup" : "oauth_refresh";
}

function stepsFor(mode: Mode, { hasOAuthClient, inUse }: Credentials): string[] {
  const project = "Enable the Colab API in a Google Cloud project.";
  const client = hasOAuthClient
    ? []
    : [
        project,
        'Create an OAuth client of type "Desktop app" there, and set GOOGLE_CLIENT_ID and GOOGLE_CLIENT_SECRET in the server\'s .env.',
      ];
  if (mode === "interactive_setup") {
    return [
      ...client,
      "Run `colab-gate login` in a terminal on the server's machine, with --no-browser if it has no browser.",
    ];
  }
  const own =
    mode === "oauth_refresh"
      ? [...client, "Set GOOGLE_REFRESH_TOKEN to a token of that client with the Colab scope."]
      : [
          project,
          "Set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file, and leave GOOGLE_REFRESH_TOKEN unset. Google is not known to serve Colab to service accounts.",
        ];
  const outranking =
    inUse?.source === "login"
      ? ["Delete google.json from the server's home: that sign-in comes before the settings."]
      : [];
  return [...own, ...outranking, "Restart the server."];
}

interface Finding {
  readonly connection: "working" | "failed" | "not_tested";
  readonly problem?: string;
  readonly tier?: string;
  readonly hardware?: readonly string[];
}

function testConnection(google: GoogleStatus): Promise<Finding> {
  const late = new Promise<never>((_, reject) => {
    AbortSignal.timeout(PROBE_SECONDS * SECOND).addEventListener("abort", () =>
      reject(new Error(`Google did not answer within ${PROBE_SECONDS} seconds. Try again later.`)),
    );
  });
  return Promise.race([google.probe(), late]).then(
    ({ tier, hardware }) => ({ connection: "working", tier, hardware }),
    (error: unknown) => ({ connection: "failed", problem: oneLine(messageOf(error), 1000) }),
  );
}

function describe({ connection, problem }: Finding): string {
  if (problem) return `Colab cannot be used now. ${problem}`;
  return connection === "working"
    ? "The sign-in works and Colab answers. get_compute_status gives rates and budgets."
    : "Google credentials are set up. test_connection=true tries them.";
}

export const authenticate = defineTool({
  name: "authenticate",
  title: "Check the Google sign-in",
  effect: "reads",
  description:
    "Whether the server is signed in to Google and can reach Colab, and if not, the admin's next step. It changes nothing and takes no credential: only the admin can sign in.",
  input: {
    setup_mode: z
      .enum(MODES)
      .optional()
      .describe("The way of signing in to give steps for. Default: the one in use."),
    test_connection: z.boolean().default(true).describe("Ask Google now. It costs nothing."),
  },
  async run({ setup_mode, test_connection }, { services: { google } }): Promise<Reply> {
    const credentials = await google.credentials();
    const { inUse } = credentials;
    const modeInUse = inUse && modeOf(inUse);
    const mode = setup_mode ?? modeInUse ?? "interactive_setup";
    const finding: Finding =
      inUse && test_connection
        ? await testConnection(google)
        : { connection: "not_tested", problem: inUse?.problem };
    const steps = mode === modeInUse ? [] : stepsFor(mode, credentials);
    const state = inUse ? describe(finding) : "Nobody is signed in to Google.";
    const next = steps.length > 0 ? ` For ${mode}, pass admin_steps on to the admin.` : "";
    return {
      data: {
        has_credentials: inUse !== undefined,
        mode_in_use: modeInUse ?? null,
        ...finding,
        setup_mode: mode,
        admin_steps: steps,
      },
      message: state + next,
    };
  },
});
