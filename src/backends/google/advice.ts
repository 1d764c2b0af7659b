import type { Credential, Source } from "./credentials.js";

// Agents read these too, so none holds a path.

const LOGIN = "`colab-gate login` on the server's machine";

export const NOT_SIGNED_IN = `Nobody is signed in to Google. The admin signs in with ${LOGIN}.`;

const NAMES: Readonly<Record<Source, string>> = {
  login: "the stored sign-in",
  refresh_token: "GOOGLE_REFRESH_TOKEN",
  credentials_file: "the sign-in in GOOGLE_APPLICATION_CREDENTIALS",
};

export function unusableAdvice(problem: string): string {
  return `${problem} The admin mends that, or signs in with ${LOGIN}.`;
}

export function refusalAdvice({ kind, source }: Credential, reason: string): string {
  if (kind === "service_account") {
    return `The service account's key does not work (${reason}). The admin replaces the key, or sets the server's clock right and restarts it, or signs in with ${LOGIN}.`;
  }
  const refused = `Google has refused ${NAMES[source]} (${reason}).`;
  if (reason.endsWith("_client")) {
    return `${refused} The admin checks GOOGLE_CLIENT_ID and GOOGLE_CLIENT_SECRET against the OAuth client in Google Cloud, and signs in again with ${LOGIN}.`;
  }
  return `${refused} The admin signs in again with ${LOGIN}; no restart is needed. While the OAuth app is in "Testing", Google ends every sign-in after 7 days: publishing the app lifts that.`;
}
