import { totalmem } from "node:os";
import { z } from "zod";
import { UsageError } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { oneLine } from "../base/text.js";
import * as forms from "./fields.js";
import { expandTilde } from "./home.js";
import type { Keys } from "./keys.js";
import { SECRET_NAMES, type SettingName } from "./names.js";
import type { RawSettings, Sources } from "./sources.js";

const DEFAULT_TOOLSETS = ["compute", "runtime", "approvals", "notify", "timers"] as const;
const TOOLSETS = [...DEFAULT_TOOLSETS, "colab-tab", "browser", "workspace"] as const;
export type Toolset = (typeof TOOLSETS)[number];

const BALANCE_URL = "https://colab.research.google.com/tun/m/ccu-info";
const MIB = 1024 * 1024;
const YEAR_SECONDS = 365 * 24 * 3600;
const units = forms.decimal("a number of compute units, such as 0 or 2.5", 0);

function readRate(item: string): readonly [string, number] | undefined {
  const [, machine, figure] = /^([\w-]+\/[\w-]+)\s*=\s*(.+)$/.exec(item) ?? [];
  const rate = forms.readDecimal(figure ?? "");
  return machine && rate !== undefined ? [machine.toLowerCase(), rate] : undefined;
}

const schema = z.object({
  COLAB_GATE_HOST: forms.host.default("127.0.0.1"),
  COLAB_GATE_PORT: forms.wholeNumber(0, 65535, 7780).default(7780),
  COLAB_GATE_PUBLIC_URL: forms.baseUrl.optional(),
  COLAB_GATE_AGENT_KEY: forms.bearerKey.optional(),
  COLAB_GATE_ADMIN_KEY: forms.bearerKey.optional(),
  COLAB_GATE_TOOLSETS: forms
    .listOf("a list of toolsets, such as compute,approvals,timers", (item) =>
      TOOLSETS.find((toolset) => toolset === item.toLowerCase()),
    )
    .default([...DEFAULT_TOOLSETS]),
  COLAB_GATE_TIMEZONE: forms.timeZone.optional(),
  COLAB_GATE_BACKEND: forms.oneOf("local", "colab", "jupyter").optional(),
  COLAB_GATE_AUTO_APPROVE_UNITS: units.default(0.25),
  COLAB_GATE_AUTO_APPROVE_UNITS_PER_DAY: units.default(2),
  COLAB_GATE_BUDGET_UNITS_PER_DAY: units.optional(),
  COLAB_GATE_BUDGET_UNITS_PER_MONTH: units.optional(),
  COLAB_GATE_RATES: forms
    .listOf("a list of units an hour, such as local/cpu=6,local/gpu=1.5", readRate)
    .default([]),
  COLAB_GATE_MAX_PARALLEL_RUNS: forms.wholeNumber(1, 100, 2).default(2),
  COLAB_GATE_LOCAL_APPROVAL: forms.oneOf("always", "by-cost").default("always"),
  COLAB_GATE_LOCAL_SANDBOX: forms.oneOf("auto", "off").default("auto"),
  COLAB_GATE_LOCAL_MEMORY_MB: forms.wholeNumber(32, 16 * MIB, 4096).optional(),
  COLAB_GATE_PYTHON: z.string().transform(expandTilde).optional(),
  COLAB_TIMEOUT_MINUTES: forms
    .decimal(
      `minutes from ${LIMITS.minRunMinutes} to ${LIMITS.maxRunMinutes}, such as 30`,
      LIMITS.minRunMinutes,
      LIMITS.maxRunMinutes,
    )
    .default(30),
  HITL_TIMEOUT_SECONDS: forms.wholeNumber(1, YEAR_SECONDS, 43200).default(43200),
  HITL_ADMIN_EMAIL: forms
    .listOf("a list of addresses, such as ana@example.com,ben@example.com", forms.readAddress)
    .default([]),
  SMTP_HOST: forms.host.optional(),
  SMTP_PORT: forms.wholeNumber(1, 65535, 587).default(587),
  SMTP_USERNAME: z.string().optional(),
  SMTP_PASSWORD: z.string().optional(),
  SMTP_FROM_EMAIL: forms
    .field("an address, such as gate@example.com", forms.readAddress)
    .optional(),
  SMTP_USE_TLS: forms.yesOrNo.default(true),
  GOOGLE_CLIENT_ID: z.string().optional(),
  GOOGLE_CLIENT_SECRET: z.string().optional(),
  GOOGLE_REFRESH_TOKEN: z.string().optional(),
  GOOGLE_APPLICATION_CREDENTIALS: z.string().transform(expandTilde).optional(),
  COLAB_GATE_RUNTIME_VERSION: z.string().optional(),
  COLAB_GATE_KEEP_AWAKE: forms.yesOrNo.default(true),
  JUPYTER_URL: forms.baseUrl.optional(),
  JUPYTER_TOKEN: forms.bearerKey.optional(),
  COLAB_API_URL: forms.baseUrl.optional(),
  COLAB_BALANCE_URL: forms.baseUrl.optional(),
  GOOGLE_AUTH_URL: forms.baseUrl.default("https://accounts.google.com/o/oauth2/v2/auth"),
  GOOGLE_TOKEN_URL: forms.baseUrl.default("https://oauth2.googleapis.com/token"),
} satisfies Record<SettingName, z.ZodType>);

type Values = z.infer<typeof schema>;

export interface EmailSettings {
  readonly admins: readonly string[];
  readonly from: string;
  readonly host: string;
  readonly port: number;
  readonly useTls: boolean;
  readonly login: { readonly user: string; readonly pass: string } | undefined;
}

export interface GoogleSettings {
  readonly clientId: string | undefined;
  readonly clientSecret: string | undefined;
  readonly refreshToken: string | undefined;
  /** The path of a service account's key, or of gcloud's default credentials. */
  readonly credentialsFile: string | undefined;
  readonly authUrl: string;
  readonly tokenUrl: string;
}

export interface ColabSettings {
  readonly apiUrl: string;
  /** The whole address of the undocumented call. Unset means that no balance is asked for. */
  readonly balanceUrl: string | undefined;
  readonly runtimeVersion: string | undefined;
  readonly keepAwake: boolean;
}

export interface JupyterSettings {
  readonly url: string;
  readonly token: string | undefined;
}

export interface Settings {
  readonly host: string;
  readonly port: number;
  readonly publicUrl: string | undefined;
  readonly keys: Partial<Keys>;
  readonly toolsets: readonly Toolset[];
  /** Unset means the machine's. */
  readonly timeZone: string | undefined;
  readonly policy: {
    readonly thresholdUnits: number;
    readonly allowanceUnits: number;
    readonly dayBudgetUnits: number | undefined;
    readonly monthBudgetUnits: number | undefined;
    /** The backends on which every run needs an approval. */
    readonly alwaysAsk: readonly string[];
  };
  /** Units an hour by "backend/hardware", over the shipped table. */
  readonly rates: Readonly<Record<string, number>>;
  readonly runs: {
    /** Unset means colab when there is a Google sign-in, and otherwise local. */
    readonly defaultBackend: string | undefined;
    readonly defaultMinutes: number;
    readonly maxParallel: number;
  };
  readonly local: {
    readonly python: string | undefined;
    readonly sandbox: "auto" | "off";
    readonly memoryBytes: number;
  };
  readonly google: GoogleSettings;
  readonly colab: ColabSettings;
  readonly jupyter: JupyterSettings | undefined;
  readonly requestSeconds: number;
  readonly email: EmailSettings | undefined;
  /** Every secret's value, for the redactor. */
  readonly secrets: readonly string[];
  /** The files that secrets came from, for the sandbox to hide. */
  readonly secretFiles: readonly string[];
  readonly warnings: readonly string[];
}

/** Throws a `UsageError` that names each wrong setting with a right form. */
export function parseSettings({ values: raw, secretFiles, warnings }: Sources): Settings {
  const parsed = schema.safeParse(raw);
  if (!parsed.success) {
    throw new UsageError(parsed.error.issues.map((issue) => explain(issue, raw)).join("\n"));
  }
  const values = parsed.data;
  const email = emailSettings(values);
  if (values.COLAB_GATE_BACKEND === "jupyter" && !values.JUPYTER_URL) {
    throw new UsageError(
      "COLAB_GATE_BACKEND is jupyter, so set JUPYTER_URL, such as http://localhost:8888.",
    );
  }
  return {
    host: values.COLAB_GATE_HOST,
    port: values.COLAB_GATE_PORT,
    publicUrl: values.COLAB_GATE_PUBLIC_URL,
    keys: { agent: values.COLAB_GATE_AGENT_KEY, admin: values.COLAB_GATE_ADMIN_KEY },
    toolsets: values.COLAB_GATE_TOOLSETS,
    timeZone: values.COLAB_GATE_TIMEZONE,
    policy: {
      thresholdUnits: values.COLAB_GATE_AUTO_APPROVE_UNITS,
      allowanceUnits: values.COLAB_GATE_AUTO_APPROVE_UNITS_PER_DAY,
      dayBudgetUnits: values.COLAB_GATE_BUDGET_UNITS_PER_DAY,
      monthBudgetUnits: values.COLAB_GATE_BUDGET_UNITS_PER_MONTH,
      alwaysAsk: values.COLAB_GATE_LOCAL_APPROVAL === "always" ? ["local", "jupyter"] : [],
    },
    rates: Object.fromEntries(values.COLAB_GATE_RATES),
    runs: {
      defaultBackend: values.COLAB_GATE_BACKEND,
      defaultMinutes: values.COLAB_TIMEOUT_MINUTES,
      maxParallel: values.COLAB_GATE_MAX_PARALLEL_RUNS,
    },
    local: {
      python: values.COLAB_GATE_PYTHON,
      sandbox: values.COLAB_GATE_LOCAL_SANDBOX,
      memoryBytes: (values.COLAB_GATE_LOCAL_MEMORY_MB ?? Math.floor(totalmem() / 2 / MIB)) * MIB,
    },
    google: {
      clientId: values.GOOGLE_CLIENT_ID,
      clientSecret: values.GOOGLE_CLIENT_SECRET,
      refreshToken: values.GOOGLE_REFRESH_TOKEN,
      credentialsFile: values.GOOGLE_APPLICATION_CREDENTIALS,
      authUrl: values.GOOGLE_AUTH_URL,
      tokenUrl: values.GOOGLE_TOKEN_URL,
    },
    colab: {
      apiUrl: values.COLAB_API_URL ?? "https://colaboratory.googleapis.com",
      balanceUrl: values.COLAB_BALANCE_URL ?? (values.COLAB_API_URL ? undefined : BALANCE_URL),
      runtimeVersion: values.COLAB_GATE_RUNTIME_VERSION,
      keepAwake: values.COLAB_GATE_KEEP_AWAKE,
    },
    jupyter: values.JUPYTER_URL
      ? { url: values.JUPYTER_URL, token: values.JUPYTER_TOKEN }
      : undefined,
    requestSeconds: values.HITL_TIMEOUT_SECONDS,
    email,
    secrets: [
      ...SECRET_NAMES.flatMap((name) => raw[name] ?? []),
      // As AUTH PLAIN joins them before it encodes them.
      ...(email?.login ? [`\0${email.login.user}\0${email.login.pass}`] : []),
    ],
    secretFiles: [
      ...secretFiles,
      ...(values.GOOGLE_APPLICATION_CREDENTIALS ? [values.GOOGLE_APPLICATION_CREDENTIALS] : []),
    ],
    warnings: [...warnings, ...emailWarnings(values)],
  };
}

function explain(issue: z.core.$ZodIssue, raw: RawSettings): string {
  const name = issue.path[0] as SettingName;
  const given = SECRET_NAMES.includes(name) ? "" : ` It is "${oneLine(raw[name] ?? "")}".`;
  return `${name} must be ${issue.message}.${given}`;
}

function emailSettings(values: Values): EmailSettings | undefined {
  const { SMTP_HOST: host, SMTP_USERNAME: user, SMTP_PASSWORD: pass } = values;
  const [firstAdmin] = values.HITL_ADMIN_EMAIL;
  if (!host || !firstAdmin) return undefined;
  if (Boolean(user) !== Boolean(pass)) {
    throw new UsageError("Set both SMTP_USERNAME and SMTP_PASSWORD, or neither.");
  }
  return {
    admins: values.HITL_ADMIN_EMAIL,
    from: values.SMTP_FROM_EMAIL ?? forms.readAddress(user ?? "") ?? firstAdmin,
    host,
    port: values.SMTP_PORT,
    useTls: values.SMTP_USE_TLS,
    login: user && pass ? { user, pass } : undefined,
  };
}

function emailWarnings({ SMTP_HOST, HITL_ADMIN_EMAIL }: Values): string[] {
  if (Boolean(SMTP_HOST) === HITL_ADMIN_EMAIL.length > 0) return [];
  const [set, unset] = SMTP_HOST
    ? ["SMTP_HOST", "HITL_ADMIN_EMAIL"]
    : ["HITL_ADMIN_EMAIL", "SMTP_HOST"];
  return [`${set} is set but ${unset} is not, so no mail is sent.`];
}
