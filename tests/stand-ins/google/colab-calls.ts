// The calls of Colab's control plane, as the stand-in answers them.
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Account,
  HttpError,
  type Operation,
  operationJson,
  protobufJson,
  runtimeJson,
} from "./colab-account.js";

export const BALANCE_PATH = "/tun/m/ccu-info";
/** Google may return from a wait early and give short pages. The stand-in always does. */
const LONGEST_WAIT_MS = 50;
const PAGE_SIZE = 5;

export interface CallRequest {
  /** The id in the path. */
  readonly id: string;
  readonly query: URLSearchParams;
  readonly body: unknown;
}

interface Call {
  readonly route: RegExp;
  readonly query?: readonly string[];
  answer(account: Account, request: CallRequest): object | string | Promise<object>;
}

function operationOf(account: Account, id: string): Operation {
  const operation = account.operations.find(({ name }) => name === `operations/${id}`);
  if (!operation) throw new HttpError(404, "The operation was not found.");
  account.advance(operation);
  return operation;
}

export const CALLS = {
  create: {
    route: /^POST \/v1beta\/runtimes$/,
    query: ["requestId", "runtimeId"],
    answer: (account, { query, body }) => operationJson(account.create(query, body)),
  },
  get: {
    route: /^GET \/v1beta\/runtimes\/([^/]+)$/,
    answer(account, { id }) {
      const vm = account.find(id);
      if (!vm) throw new HttpError(404, "The runtime was not found.");
      return runtimeJson(vm);
    },
  },
  list: {
    route: /^GET \/v1beta\/runtimes$/,
    answer(account) {
      account.catchUp();
      return { runtimes: account.alive().map(runtimeJson) };
    },
  },
  delete: {
    route: /^DELETE \/v1beta\/runtimes\/([^/]+)$/,
    query: ["allowMissing"],
    async answer(account, { id, query }) {
      const vm = account.find(id);
      if (!vm && query.get("allowMissing") !== "true") {
        throw new HttpError(404, "The runtime was not found.");
      }
      await vm?.end("delete");
      return {};
    },
  },
  specs: {
    route: /^GET \/v1beta\/runtimespecs$/,
    answer: (account) => ({ runtimeSpecs: account.specs }),
  },
  subscription: {
    route: /^GET \/v1beta\/subscription$/,
    answer: ({ tier }) => ({ name: "subscription", tier }),
  },
  wait: {
    route: /^GET \/v1\/operations\/([^/:]+):wait$/,
    query: ["timeout"],
    async answer(account, { id, query }) {
      if (!/^\d+(\.\d+)?s$/.test(query.get("timeout") ?? "1s")) {
        throw new HttpError(400, "timeout must be a duration, such as 30s.");
      }
      if (!operationOf(account, id).result) await sleep(LONGEST_WAIT_MS);
      return operationJson(operationOf(account, id));
    },
  },
  operation: {
    route: /^GET \/v1\/operations\/([^/:]+)$/,
    answer: (account, { id }) => operationJson(operationOf(account, id)),
  },
  operations: {
    route: /^GET \/v1\/operations$/,
    query: ["pageSize", "pageToken"],
    answer({ operations }, { query }) {
      const [, start] = /^from-(\d+)$/.exec(query.get("pageToken") ?? "from-0") ?? [];
      if (!start) throw new HttpError(400, "page_token is not valid.");
      const end = Number(start) + Math.min(Number(query.get("pageSize")) || PAGE_SIZE, PAGE_SIZE);
      return {
        operations: operations.slice(Number(start), end).map(operationJson),
        nextPageToken: end < operations.length ? `from-${end}` : "",
      };
    },
  },
  balance: {
    route: /^GET \/tun\/m\/ccu-info$/,
    query: ["authuser"],
    answer(account, { query }) {
      if (query.get("authuser") !== "0") throw new HttpError(400, "authuser is missing.");
      const info = { currentBalance: account.balance, assignmentsCount: account.alive().length };
      return `)]}'\n${protobufJson(info)}`;
    },
  },
} satisfies Record<string, Call>;

export type CallName = keyof typeof CALLS;

export function route(method: string, url: URL): { name: CallName; id: string; call: Call } {
  for (const [name, call] of Object.entries(CALLS) as [CallName, Call][]) {
    const match = call.route.exec(`${method} ${url.pathname}`);
    if (!match) continue;
    const unknown = [...url.searchParams.keys()].find((key) => !call.query?.includes(key));
    if (unknown) throw new HttpError(400, `Unknown name "${unknown}".`);
    return { name, id: match[1] ?? "", call };
  }
  throw new HttpError(404, "There is no such call.");
}
