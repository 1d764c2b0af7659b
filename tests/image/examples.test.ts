import { basename } from "node:path";
import { expect, test } from "vitest";
import { DRAIN_MS, LONG_DRAIN_MS } from "../../src/app.js";
import { locateHome } from "../../src/config/home.js";
import { parseSettings } from "../../src/config/settings.js";
import { sourcesOf } from "../../src/config/sources.js";
import { folderWith } from "../support/scratch.js";
import { compose, kubernetes } from "./examples.js";

const SECRETS = {
  "admin-key": "the-admin-key-of-the-test",
  "agent-key": "the-agent-key-of-the-test",
  "database-url": "postgres://gate:password@db.example.com/gate",
  "redis-url": "redis://cache.example.com",
  "google-client-secret": "a-client-secret",
  "google-refresh-token": "a-refresh-token",
  "aws-access-key-id": "an-id",
  "aws-secret-access-key": "a-secret",
};

const gate = compose().services["gate-2"];

test.for([
  ["compose", gate.environment, Number.parseInt(gate.stop_grace_period)],
  [
    "Kubernetes",
    kubernetes("ConfigMap").data,
    kubernetes("Deployment").spec.template.spec.terminationGracePeriodSeconds,
  ],
])("the %s example has good settings, and gives a drain its time", ([, given, graceSeconds]) => {
  const home = locateHome({ COLAB_GATE_HOME: folderWith(SECRETS) });
  const variables = Object.entries<string>(given).map(([name, value]) => [
    name,
    name.endsWith("_FILE") ? basename(value) : value,
  ]);
  const settings = parseSettings(sourcesOf(home, {}, Object.fromEntries(variables)));
  expect(settings).toMatchObject({ warnings: [], databaseUrl: SECRETS["database-url"] });
  expect(settings.blobs).toBeDefined();
  expect(graceSeconds * 1000).toBeGreaterThan(
    settings.drainSeconds * 1000 + LONG_DRAIN_MS + 2 * DRAIN_MS,
  );
});

test("the Kubernetes example, whose homes go with their pods, has no local runs", () => {
  const { COLAB_GATE_LOCAL_TENANTS } = kubernetes("ConfigMap").data;
  const sources = sourcesOf(
    locateHome({ COLAB_GATE_HOME: folderWith({}) }),
    {},
    { COLAB_GATE_LOCAL_TENANTS },
  );
  expect(parseSettings(sources).sharing.mayRunLocally).toBe(false);
});
