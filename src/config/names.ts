// Apart from the schema, so that the bridge knows the names without loading a validator.

export const SETTING_NAMES = [
  "COLAB_GATE_HOST",
  "COLAB_GATE_PORT",
  "COLAB_GATE_PUBLIC_URL",
  "COLAB_GATE_AGENT_KEY",
  "COLAB_GATE_ADMIN_KEY",
  "COLAB_GATE_TOOLSETS",
  "COLAB_GATE_TIMEZONE",
  "COLAB_GATE_BACKEND",
  "COLAB_GATE_AUTO_APPROVE_UNITS",
  "COLAB_GATE_AUTO_APPROVE_UNITS_PER_DAY",
  "COLAB_GATE_BUDGET_UNITS_PER_DAY",
  "COLAB_GATE_BUDGET_UNITS_PER_MONTH",
  "COLAB_GATE_RATES",
  "COLAB_GATE_MAX_PARALLEL_RUNS",
  "COLAB_GATE_LOCAL_APPROVAL",
  "COLAB_GATE_LOCAL_SANDBOX",
  "COLAB_GATE_LOCAL_MEMORY_MB",
  "COLAB_GATE_PYTHON",
  "COLAB_TIMEOUT_MINUTES",
  "HITL_TIMEOUT_SECONDS",
  "HITL_ADMIN_EMAIL",
  "SMTP_HOST",
  "SMTP_PORT",
  "SMTP_USERNAME",
  "SMTP_PASSWORD",
  "SMTP_FROM_EMAIL",
  "SMTP_USE_TLS",
] as const;

export type SettingName = (typeof SETTING_NAMES)[number];

/** These may also come from a file, as NAME_FILE, and are never shown. */
export const SECRET_NAMES: readonly SettingName[] = [
  "COLAB_GATE_AGENT_KEY",
  "COLAB_GATE_ADMIN_KEY",
  "SMTP_PASSWORD",
];

/** Every variable that sets something, the home aside. */
export const VARIABLE_NAMES: readonly string[] = [
  ...SETTING_NAMES,
  ...SECRET_NAMES.map((name) => `${name}_FILE`),
];
