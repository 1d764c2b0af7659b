import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { SignInError } from "../../../src/backends/google/account.js";
import { storeLogin } from "../../../src/backends/google/credentials.js";
import { GoogleSignIn } from "../../../src/backends/google/sign-in.js";
import { HOUR, MINUTE } from "../../../src/base/clock.js";
import { locateHome } from "../../../src/config/home.js";
import { parseSettings } from "../../../src/config/settings.js";
import { readSources } from "../../../src/config/sources.js";
import { OAuthStandIn } from "../../stand-ins/google/oauth.js";
import { TestClock } from "../../support/clock.js";
import { scratchFolder } from "../../support/scratch.js";

async function setUp() {
  const home = locateHome({ COLAB_GATE_HOME: scratchFolder() });
  const google = await OAuthStandIn.start();
  onTestFinished(() => google.close());
  const clock = new TestClock();
  const alerts: { id: string; text: string }[] = [];
  const logged: string[] = [];
  /** A new server process. */
  const start = (changes: Record<string, string> = {}) =>
    new GoogleSignIn({
      settings: parseSettings(readSources(home, { ...google.settings(), ...changes })).google,
      home,
      clock,
      log: pino({}, { write: (line) => logged.push(line) }),
      alert: async (notice) => void alerts.push(notice),
    });
  const fileOnly = (content: object | string) => {
    const path = join(home.path, "key.json");
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
    return { GOOGLE_REFRESH_TOKEN: "", GOOGLE_APPLICATION_CREDENTIALS: path };
  };
  const { clientId, clientSecret } = google;
  const login = (refreshToken = google.grant()) =>
    storeLogin(home, { clientId, clientSecret, refreshToken });
  return { home, google, clock, alerts, logged, start, fileOnly, login };
}

const failureOf = (token: Promise<string>): Promise<Error> =>
  token.then(
    () => expect.unreachable("There is a token."),
    (error) => error,
  );

describe("access tokens", () => {
  test("are shared by callers, and renewed five minutes early", async () => {
    const { google, clock, start } = await setUp();
    const account = start();
    const tokens = await Promise.all([1, 2, 3, 4].map(() => account.accessToken()));
    expect(tokens.every((token) => google.isValid(token))).toBe(true);
    clock.advance(54 * MINUTE);
    expect(await account.accessToken()).toBe(tokens[0]);
    expect(google.tokenCalls).toHaveLength(1);
    clock.advance(MINUTE);
    expect(await account.accessToken()).not.toBe(tokens[0]);
  });

  test("are renewed once when refused, and after the clock is set back", async () => {
    const { google, clock, start } = await setUp();
    const account = start();
    const first = await account.accessToken();
    google.expireAccessTokens();
    const second = await account.accessToken(first);
    expect(google.isValid(second)).toBe(true);
    expect(await account.accessToken(first)).toBe(second);
    clock.jump(-HOUR);
    expect(await account.accessToken()).not.toBe(second);
  });

  test.each([500, 503, 429])("HTTP %i passes, and alerts nobody", async (status) => {
    const { google, alerts, start } = await setUp();
    const account = start();
    google.failNext(1, status);
    const error = await failureOf(account.accessToken());
    expect(error).not.toBeInstanceOf(SignInError);
    expect(error.message).toContain(`HTTP ${status}`);
    expect(google.isValid(await account.accessToken())).toBe(true);
    expect(alerts).toEqual([]);
  });

  test("one that is still valid serves while the early renewal fails", async () => {
    const { google, clock, start } = await setUp();
    const account = start();
    const token = await account.accessToken();
    google.failNext(2);
    clock.advance(57 * MINUTE);
    expect(await account.accessToken()).toBe(token);
    clock.advance(3 * MINUTE);
    await expect(account.accessToken()).rejects.toThrow("HTTP 503");
  });

  test("no failure carries a secret", async () => {
    const { google, start } = await setUp();
    google.failNext();
    const errors = [await failureOf(start().accessToken())];
    google.revoke();
    errors.push(await failureOf(start().accessToken()));
    await google.close();
    errors.push(await failureOf(start().accessToken()));
    expect(errors.map((error) => error instanceof SignInError)).toEqual([false, true, false]);
    const shown = inspect(errors, { depth: null, showHidden: true });
    expect(shown).not.toContain(google.clientSecret);
    expect(shown).not.toContain(google.settings().GOOGLE_REFRESH_TOKEN!.slice(3));
  });
});

describe("a rotated refresh token", () => {
  test.each(["the settings", "login"])("from %s survives a restart", async (source) => {
    const { home, google, start, login } = await setUp();
    if (source === "login") await login();
    google.rotateNext();
    await start().accessToken();
    expect(google.isValid(await start().accessToken())).toBe(true);
    const { mode } = statSync(join(home.path, "google-rotated.json"));
    expect(process.platform === "win32" || (mode & 0o777) === 0o600).toBe(true);
  });

  test("gives way to a new token in the settings", async () => {
    const { google, start } = await setUp();
    google.rotateNext();
    await start().accessToken();
    google.revoke();
    const token = await start({ GOOGLE_REFRESH_TOKEN: google.grant() }).accessToken();
    expect(google.isValid(token)).toBe(true);
  });

  test("is kept in memory while the disk refuses it, and stored later", async () => {
    const { home, google, logged, start } = await setUp();
    const obstacle = join(home.path, "google-rotated.json.tmp");
    mkdirSync(obstacle);
    const account = start();
    google.rotateNext();
    const token = await account.accessToken();
    expect(logged.join()).toContain("was not stored");
    rmSync(obstacle, { recursive: true });
    await account.accessToken(token);
    expect(google.isValid(await start().accessToken())).toBe(true);
  });
});

describe("a revoked grant", () => {
  test("is not tried again, and has one alert id, also after a restart", async () => {
    const { google, alerts, start } = await setUp();
    google.revoke();
    const account = start();
    await expect(account.accessToken()).rejects.toThrow(SignInError);
    await expect(account.accessToken()).rejects.toThrow("colab-gate login");
    expect(google.tokenCalls).toHaveLength(1);
    expect(await account.hasCredentials()).toBe(true);
    expect((await account.credentials()).inUse?.problem).toContain("invalid_grant");
    await expect(start().accessToken()).rejects.toThrow(SignInError);
    expect(new Set(alerts.map(({ id }) => id)).size).toBe(1);
    expect(alerts[0]!.text).toMatch(/colab-gate login.*"Testing".*7 days/);
  });

  test("is mended by a login with no restart, whose own end is a new alert", async () => {
    const { google, alerts, start, login } = await setUp();
    google.revoke();
    const account = start();
    await failureOf(account.accessToken());
    await login();
    const token = await account.accessToken();
    expect(google.isValid(token)).toBe(true);
    google.revoke();
    await failureOf(account.accessToken(token));
    expect(new Set(alerts.map(({ id }) => id)).size).toBe(2);
  });

  test("never gives way to another credential, which may be another account", async () => {
    const { start, login } = await setUp();
    await login("revoked");
    await expect(start().accessToken()).rejects.toThrow("refused the stored sign-in");
  });
});

describe("credentials", () => {
  test("with none, Google is not asked", async () => {
    const { google, alerts, start } = await setUp();
    const account = start({ GOOGLE_REFRESH_TOKEN: "" });
    expect(await account.hasCredentials()).toBe(false);
    await expect(account.accessToken()).rejects.toThrow(SignInError);
    expect([google.tokenCalls, alerts]).toEqual([[], []]);
  });

  test("a login needs no client in the server's settings", async () => {
    const { google, start, login } = await setUp();
    const account = start({ GOOGLE_CLIENT_ID: "", GOOGLE_CLIENT_SECRET: "" });
    await expect(account.accessToken()).rejects.toThrow("needs the GOOGLE_CLIENT_ID");
    await login();
    expect(google.isValid(await account.accessToken())).toBe(true);
  });

  test("a wrong client secret is named", async () => {
    const { start } = await setUp();
    await expect(start({ GOOGLE_CLIENT_SECRET: "wrong" }).accessToken()).rejects.toThrow(
      /invalid_client.*GOOGLE_CLIENT_SECRET/,
    );
  });

  test("a service account's key signs an assertion, until the key is deleted", async () => {
    const { google, start, fileOnly } = await setUp();
    const account = start(fileOnly(google.serviceAccountKey()));
    const token = await account.accessToken();
    expect(google.isValid(token)).toBe(true);
    google.revoke();
    await expect(account.accessToken(token)).rejects.toThrow("replaces the key");
    fileOnly(google.serviceAccountKey());
    expect(google.isValid(await account.accessToken())).toBe(true);
  });

  test("gcloud's file works, and comes after a refresh token", async () => {
    const { google, start, fileOnly } = await setUp();
    const file = fileOnly({
      type: "authorized_user",
      client_id: google.clientId,
      client_secret: google.clientSecret,
      refresh_token: google.grant(),
    });
    expect(google.isValid(await start(file).accessToken())).toBe(true);
    const both = start({ ...file, GOOGLE_REFRESH_TOKEN: google.grant() });
    expect((await both.credentials()).inUse?.source).toBe("refresh_token");
  });

  test.each([
    ["is not JSON", "hunter2"],
    ["is of another type", { type: "external_account", audience: "hunter2" }],
    ["holds no key", { type: "service_account", client_email: "a@b.c", private_key: "hunter2" }],
  ])("a file that %s needs the admin, and is not quoted", async (_, content) => {
    const { home, google, alerts, start, fileOnly } = await setUp();
    const error = await failureOf(start(fileOnly(content)).accessToken());
    expect(error).toBeInstanceOf(SignInError);
    expect(error.message).not.toContain("hunter2");
    expect(error.message).not.toContain(home.path);
    expect([google.tokenCalls.length, alerts.length]).toEqual([0, 1]);
  });

  test("a missing file is named by its setting, and a newer sign-in is not guessed at", async () => {
    const { home, start, fileOnly } = await setUp();
    const file = fileOnly("");
    rmSync(file.GOOGLE_APPLICATION_CREDENTIALS);
    await expect(start(file).accessToken()).rejects.toThrow(/CREDENTIALS names cannot be read/);
    writeFileSync(home.googleFile, JSON.stringify({ version: 2 }));
    await expect(start().accessToken()).rejects.toThrow("a newer colab-gate wrote it");
  });
});
