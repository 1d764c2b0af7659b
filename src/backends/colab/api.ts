import { setTimeout as pause } from "node:timers/promises";
import type {
  colaboratory_v1,
  colaboratory_v1beta,
} from "googleapis/build/src/apis/colaboratory/index.js";
import type { z } from "zod";
import { SECOND } from "../../base/clock.js";
import { codeOf } from "../../base/errors.js";
import { type GoogleAccount, SignInError } from "../google/account.js";
import type { Attempt } from "./records.js";
import { ApiError, quoted } from "./refusals.js";
import * as replies from "./replies.js";

/** Google gave a fresh token, and Colab does not take it. */
export const TOKEN_REFUSED = "Colab refuses the Google sign-in. Run `colab-gate login` again.";

const CALL_TIMEOUT = 20 * SECOND;
/** A create can be answered only when it is done. */
const CREATE_TIMEOUT = 60 * SECOND;
const LONGEST_WAIT = "10s";
const MOST_PAGES = 20;
/** Before each repeat of a call that got no answer. Longer waits are the caller's. */
export const REPEAT_PAUSES = [0, 400];

interface Clients {
  readonly beta: colaboratory_v1beta.Colaboratory;
  readonly v1: colaboratory_v1.Colaboratory;
}

interface CallOptions {
  readonly rootUrl: string;
  readonly headers: Record<string, string>;
  readonly signal: AbortSignal;
  readonly retry: false;
  readonly validateStatus: () => true;
}

interface Reply {
  readonly status: number;
  readonly data: unknown;
}

type Call = (clients: Clients, options: CallOptions) => Promise<Reply>;

async function loadClients(): Promise<Clients> {
  const { colaboratory } = await import("googleapis/build/src/apis/colaboratory/index.js");
  return { beta: colaboratory("v1beta"), v1: colaboratory("v1") };
}

const nameOf = (runtimeId: string): string => `runtimes/${runtimeId}`;

function ignoreNotFound(error: unknown): undefined {
  // Only Google's own 404 counts: a proxy's error page says nothing about a runtime.
  if (error instanceof ApiError && error.httpStatus === 404 && error.status) return undefined;
  throw error;
}

/** Colab's control plane. A call fails with an `ApiError`, or with what the account throws. */
export class ColabApi {
  private clients: Promise<Clients> | undefined;
  private readonly inFlight = new Set<AbortController>();
  private isClosed = false;

  constructor(
    private readonly rootUrl: string,
    private readonly account: GoogleAccount,
  ) {}

  /** Sent once: whoever repeats it must know that an earlier one may have worked. */
  create({ runtimeId, requestId, spec, version }: Attempt): Promise<replies.Operation> {
    const request = { runtimeId, requestId, requestBody: { runtimeSpec: spec, version } };
    const call: Call = ({ beta }, options) => beta.runtimes.create(request, options);
    return this.once(replies.operationReply, call, CREATE_TIMEOUT);
  }

  /** With a fresh proxy token, or `undefined` when it is gone. */
  runtime(id: string): Promise<replies.Runtime | undefined> {
    return this.repeated(replies.runtimeReply, ({ beta }, options) =>
      beta.runtimes.get({ name: nameOf(id) }, options),
    ).catch(ignoreNotFound);
  }

  /** All of the account's, whoever made them. */
  async runtimeIds(): Promise<Set<string>> {
    const { runtimes } = await this.repeated(replies.runtimesReply, ({ beta }, options) =>
      beta.runtimes.list({}, options),
    );
    return new Set(runtimes.map(({ name }) => name.slice(nameOf("").length)));
  }

  async delete(id: string): Promise<void> {
    await this.repeated(replies.anyReply, ({ beta }, options) =>
      beta.runtimes.delete({ name: nameOf(id), allowMissing: true }, options),
    ).catch(ignoreNotFound);
  }

  async specs(): Promise<replies.Spec[]> {
    const { runtimeSpecs } = await this.repeated(replies.specsReply, ({ beta }, options) =>
      beta.runtimespecs.list({}, options),
    );
    return runtimeSpecs;
  }

  async tier(): Promise<string> {
    const { tier } = await this.repeated(replies.subscriptionReply, ({ beta }, options) =>
      beta.v1beta.getSubscription({ name: "subscription" }, options),
    );
    return tier;
  }

  /** It may come back unfinished, even at once. `undefined` when Google has forgotten it. */
  wait(name: string, signal?: AbortSignal): Promise<replies.Operation | undefined> {
    const call: Call = ({ v1 }, options) =>
      v1.operations.wait({ name, timeout: LONGEST_WAIT }, options);
    return this.repeated(replies.operationReply, call, signal).catch(ignoreNotFound);
  }

  /** The creates of one runtime, or `undefined` when Google does not list them all. */
  async operationsOf(id: string): Promise<replies.Operation[] | undefined> {
    const found: replies.Operation[] = [];
    try {
      for (let pages = 0, pageToken: string | undefined; pages < MOST_PAGES; pages++) {
        const page = await this.repeated(replies.operationsReply, ({ v1 }, options) =>
          v1.operations.list({ pageSize: 100, pageToken }, options),
        );
        found.push(...page.operations.filter(({ metadata }) => metadata?.runtime === nameOf(id)));
        pageToken = page.nextPageToken;
        if (!pageToken) return found;
      }
    } catch (error) {
      const status = error instanceof ApiError ? error.httpStatus : undefined;
      if (![400, 403, 404, 501].includes(status ?? 0)) throw error;
    }
    return found.length > 0 ? found : undefined;
  }

  close(): void {
    this.isClosed = true;
    for (const call of this.inFlight) call.abort();
  }

  private async repeated<T>(schema: z.ZodType<T>, call: Call, signal?: AbortSignal): Promise<T> {
    for (const delay of REPEAT_PAUSES) {
      try {
        return await this.once(schema, call, CALL_TIMEOUT, signal);
      } catch (error) {
        if (!(error instanceof ApiError && error.isInconclusive) || error.httpStatus === 501)
          throw error;
        await pause(delay);
      }
    }
    return this.once(schema, call, CALL_TIMEOUT, signal);
  }

  private async once<T>(
    schema: z.ZodType<T>,
    call: Call,
    timeout: number,
    signal?: AbortSignal,
  ): Promise<T> {
    const clients = await (this.clients ??= loadClients());
    const sendWith = (token: string): Promise<Reply> =>
      this.send((options) => call(clients, options), token, timeout, signal);
    let token = await this.account.accessToken();
    let reply = await sendWith(token);
    if (reply.status === 401) {
      token = await this.account.accessToken(token);
      reply = await sendWith(token);
    }
    if (reply.status === 401) {
      throw new SignInError(TOKEN_REFUSED);
    }
    if (reply.status >= 300) throw failureOf(reply, token);
    const parsed = schema.safeParse(reply.data);
    if (parsed.success) return parsed.data;
    throw new ApiError("The Colab API gave an answer that cannot be read. Try again later.");
  }

  private async send(
    request: (options: CallOptions) => Promise<Reply>,
    token: string,
    timeout: number,
    signal: AbortSignal | undefined,
  ): Promise<Reply> {
    signal?.throwIfAborted();
    if (this.isClosed) throw new Error("The server is stopping.");
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    const timer = setTimeout(abort, timeout);
    signal?.addEventListener("abort", abort);
    this.inFlight.add(controller);
    try {
      return await request({
        rootUrl: this.rootUrl,
        headers: { Authorization: `Bearer ${token}` },
        signal: controller.signal,
        retry: false,
        validateStatus: () => true,
      });
    } catch (error) {
      signal?.throwIfAborted();
      // The client's error holds the request with its token, so only its code goes on.
      const code = controller.signal.aborted ? "no answer in time" : codeOf(error);
      const cause = typeof code === "string" ? ` (${code})` : "";
      throw new ApiError(`The Colab API could not be reached${cause}. Check the network.`);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      this.inFlight.delete(controller);
    }
  }
}

function failureOf({ status: httpStatus, data }: Reply, token: string): ApiError {
  const given = replies.errorReply.safeParse(data).data?.error;
  const status = given && { ...given, message: given.message.replaceAll(token, "[secret]") };
  const message = `The Colab API answered HTTP ${httpStatus}.${quoted(status)}`;
  return new ApiError(message, httpStatus, status);
}
