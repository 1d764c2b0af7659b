import { existsSync } from "node:fs";
import { pino } from "pino";
import { isoTime, systemClock } from "../base/clock.js";
import { renameSynced } from "../base/durable-file.js";
import { UsageError } from "../base/errors.js";
import { formatBytes, plural } from "../base/format.js";
import { someNames } from "../base/text.js";
import { hostIdIn } from "../cluster/host-id.js";
import { keepLocalRuns } from "../wiring/keep-local-runs.js";
import { COLLECTIONS } from "../wiring/collections.js";
import { hasStore, type Home } from "../config/home.js";
import { parseSettings, type Settings } from "../config/settings.js";
import { readSources } from "../config/sources.js";
import { verifyChains } from "../events/events.js";
import { runs } from "../runs/run.js";
import { holdsMachine } from "../runs/status.js";
import { lockHome } from "../server/home-lock.js";
import { readServerFile } from "../server/server-file.js";
import { copyHomeBlobs } from "../store/copy-blobs.js";
import { LowdbStore } from "../store/lowdb/lowdb-store.js";
import { noteDatabase } from "../store/open-store.js";
import { importStore } from "../store/postgres/import.js";
import { PostgresStore } from "../store/postgres/postgres-store.js";
import type { StoreSnapshot } from "../store/store.js";
import { checkIsAdmin } from "./admin-client.js";
import type { Context } from "./context.js";
import { print, warn } from "./output.js";

const log = pino({ enabled: false });

/** Each step can be done again, so a move that was cut short is finished by the same command. */
export async function migrate(context: Context): Promise<void> {
  const { home, environment } = context;
  checkIsAdmin(context, "migrate");
  const settings = parseSettings(readSources(home, environment));
  const url = settings.databaseUrl;
  if (!url)
    throw new UsageError(`Set DATABASE_URL to an empty database first, in ${home.envFile}.`);
  if (!existsSync(home.store)) {
    const why = hasStore(home) ? "its records are in PostgreSQL" : "no server has run there";
    return print(`${home.path} has nothing to move: ${why}. Start it with \`colab-gate serve\`.`);
  }
  if (await readServerFile(home))
    throw new Error("The server is running. Run `colab-gate stop` first; runs go on meanwhile.");

  const unlock = await lockHome(home);
  try {
    const lines = await withSnapshot(home, async (source) => {
      await checkNoWorkerRuns(source);
      return copy(source, home, settings, url);
    });
    const database = await PostgresStore.open({
      url,
      collections: COLLECTIONS,
      clock: systemClock,
      log,
    });
    const host = {
      id: await hostIdIn(home.hostFile).read(),
      url: `http://${settings.host}:${settings.port}`,
    };
    await keepLocalRuns(database, host).finally(() => database.close());
    const retired = `${home.store}.migrated-${isoTime(systemClock.now()).slice(0, 19).replaceAll(":", "")}`;
    await renameSynced(home.store, retired);
    lines.push(
      `The old store is now ${retired}. Nothing reads it; delete it when you are content.`,
      "Start the server with `colab-gate serve`.",
    );
    print(lines.join("\n"));
  } finally {
    await unlock();
  }
}

async function withSnapshot<T>(home: Home, use: (source: StoreSnapshot) => Promise<T>): Promise<T> {
  const options = { folder: home.store, collections: COLLECTIONS, clock: systemClock, log };
  const store = await LowdbStore.open(options);
  try {
    const snapshot = await store.snapshot();
    return await use(snapshot).finally(() => snapshot.close());
  } finally {
    await store.close();
  }
}

/** On a shared store the gate has another key, so a Drive worker that is open no longer knows it. */
async function checkNoWorkerRuns(source: StoreSnapshot): Promise<void> {
  for (const tenant of source.tenants) {
    const unfinished = await source.reader(tenant).list(runs, { where: ["unfinished", ""] });
    const run = unfinished.find((it) => it.spec.backend === "drive" && holdsMachine(it.status));
    if (run) {
      throw new Error(
        `${run.id} is on a Drive worker, and the move would lose it. Start the server without DATABASE_URL until it has ended, or stop the run. Nothing was moved.`,
      );
    }
  }
}

async function copy(
  source: StoreSnapshot,
  home: Home,
  settings: Settings,
  url: string,
): Promise<string[]> {
  let blobs: string[] = [];
  const records = await importStore(source, {
    url,
    log,
    collections: COLLECTIONS,
    async beforeCommit(id) {
      blobs = await copyFiles(source, home, settings);
      await noteDatabase(home, id);
    },
  });
  const moved = `Moved ${plural(records, "record")} into PostgreSQL, and read them back unchanged.`;
  return [moved, await describeTrails(source), ...blobs];
}

async function copyFiles(source: StoreSnapshot, home: Home, settings: Settings): Promise<string[]> {
  const { files, bytes, damaged } = await copyHomeBlobs(settings, home, source.tenants);
  if (damaged.length > 0)
    warn(`These were damaged, and were left: ${someNames(damaged.map((name) => ({ name })))}`);
  return [
    settings.blobs
      ? `Copied ${plural(files, "file")} (${formatBytes(bytes)}) to the shared blobs.`
      : "Code, logs and outputs stay in this home. A second server needs them in a shared folder or S3.",
  ];
}

/** A broken trail moves as it is: it is evidence. */
async function describeTrails(source: StoreSnapshot): Promise<string> {
  const trails = await verifyChains(source.tenants.map((tenant) => source.reader(tenant)));
  return "problem" in trails
    ? `The audit trail of ${trails.tenant} was broken already. ${trails.problem}`
    : `The audit trail is intact: ${plural(trails.events, "event")}.`;
}
