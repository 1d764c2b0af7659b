import { existsSync } from "node:fs";
import { pino } from "pino";
import type { AuditEntry } from "../admin/actions.js";
import { latestEvents } from "../admin/audit.js";
import { DEFAULT_TENANT } from "../base/caller.js";
import { systemClock } from "../base/clock.js";
import { plural } from "../base/format.js";
import { COLLECTIONS } from "../collections.js";
import type { Home } from "../config/home.js";
import { type ChainReport, verifyChain } from "../events/events.js";
import { lockHome } from "../server/home-lock.js";
import { LowdbStore } from "../store/lowdb/lowdb-store.js";
import type { Reader } from "../store/store.js";
import { AdminClient } from "./admin-client.js";
import type { Context, ListingOptions } from "./context.js";
import { columns, print, printJson } from "./output.js";

interface AuditOptions extends ListingOptions {
  readonly verify?: boolean;
  readonly limit: number;
}

/** Asks the server, or reads the store itself when none is running. */
export async function audit(
  context: Context,
  { verify, limit, json }: AuditOptions,
): Promise<void> {
  const client = await AdminClient.find(context);
  if (verify) {
    const report = await (client?.get<ChainReport>("/audit/verify") ??
      readStore(context.home, verifyChain));
    process.exitCode = report.intact ? 0 : 1;
    return json ? printJson(report) : print(describe(report));
  }
  const { events } = await (client?.get<{ events: AuditEntry[] }>(`/audit?limit=${limit}`) ??
    readStore(context.home, async (reader) => ({ events: await latestEvents(reader, limit) })));
  if (json) return printJson({ events });
  const rows = events.map(({ id, at, type, data }) => [id, at, type, JSON.stringify(data)]);
  print(columns(rows) || "There are no events yet.");
}

function describe(report: ChainReport): string {
  if (!report.intact) return `The audit trail is broken. ${report.problem}`;
  const last = report.hash && ` The last hash is ${report.hash}.`;
  return `The audit trail is intact: ${plural(report.events, "event")}.${last}`;
}

async function readStore<T>(home: Home, read: (reader: Reader) => Promise<T>): Promise<T> {
  if (!existsSync(home.store))
    throw new Error(`${home.path} has no store: no server has run there.`);
  const unlock = await lockHome(home);
  try {
    const log = pino({ enabled: false });
    const options = { folder: home.store, collections: COLLECTIONS, clock: systemClock, log };
    const store = await LowdbStore.open(options);
    return await read(store.reader(DEFAULT_TENANT)).finally(() => store.close());
  } finally {
    await unlock();
  }
}
