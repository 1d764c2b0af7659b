// A strict stand-in for Google's Colab API, whose runtimes are real Jupyter servers.
import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { type Clock, MINUTE, systemClock } from "../../../src/base/clock.js";
import { Account, type CreateRefusal, HttpError, protobufJson } from "./colab-account.js";
import { BALANCE_PATH, type CallName, route } from "./colab-calls.js";
import { ComputerPool, listen, shut } from "./colab-machines.js";
import { type CreatedVm, type SpecKey, turnAway, Vm } from "./colab-vm.js";

export { ComputerPool };
export type { CallName, CreatedVm };

const CPU = { variant: "VARIANT_CPU", accelerator: "NONE", shape: "SHAPE_STANDARD" };

export interface ColabStandInOptions {
  readonly isValidToken: (accessToken: string) => boolean;
  /** For the life of proxy tokens and the times in `created`. */
  readonly clock?: Clock;
  /** Takes back, by that clock, a VM that has been unattended for so long. */
  readonly reclaimAfterMs?: number;
  /** One that outlives this stand-in. Otherwise it has its own. */
  readonly pool?: ComputerPool;
  /** For the VMs of its own pool. */
  readonly environment?: Readonly<Record<string, string>>;
}

export interface Failure {
  /** The HTTP status. Without one, the connection is cut. */
  readonly status?: number;
  readonly reason?: string;
  /** In place of Google's JSON error, as a proxy on the way would answer. */
  readonly body?: string;
  /** With "after", the call takes effect and its answer is lost. */
  readonly phase?: "before" | "after";
  readonly times?: number;
}

export class ColabStandIn {
  url = "";
  /** The tier, the balance, the specs and Google's habits, all of which a test may change. */
  readonly account = new Account((id, spec, version) => this.newVm(id, spec, version, false));
  /** The control-plane calls so far that had a valid token. */
  readonly calls: { name: CallName; id: string; query: Record<string, string> }[] = [];
  /** Awaited before each control-plane call takes effect, and after it has but before its reply. */
  onCall: ((call: { name: CallName; phase: "before" | "after" }) => unknown) | undefined;

  private readonly clock: Clock;
  private readonly pool: ComputerPool;
  private readonly failures = new Map<CallName, { failure: Failure; left: number }>();
  private readonly attendedAt = new Map<Vm, number>();
  private readonly api = createServer((request, response) => void this.serve(request, response));
  private readonly proxy = createServer();
  private proxyUrl = "";
  private cancelPatrol = (): void => {};

  static async start(options: ColabStandInOptions): Promise<ColabStandIn> {
    const standIn = new ColabStandIn(options);
    standIn.url = `http://${await listen(standIn.api)}`;
    standIn.proxyUrl = `http://${await listen(standIn.proxy)}`;
    if (options.reclaimAfterMs !== undefined) standIn.patrol(options.reclaimAfterMs);
    return standIn;
  }

  private constructor(private readonly options: ColabStandInOptions) {
    this.clock = options.clock ?? systemClock;
    this.pool = options.pool ?? new ComputerPool(options.environment);
    this.proxy.on("request", (request, response) => {
      const { vm, path } = this.vmAt(request);
      if (vm) vm.forward(request, response, path).catch(() => response.writeHead(502).end());
      else response.writeHead(404).end();
    });
    this.proxy.on("upgrade", (request, socket) => {
      socket.on("error", () => socket.destroy());
      const { vm, path } = this.vmAt(request);
      if (vm) vm.tunnel(request, socket, path).catch(() => turnAway(socket, 502));
      else turnAway(socket, 404);
    });
  }

  /** With no real VM, there is no cause to keep the computer awake. */
  settings(): Record<string, string> {
    const COLAB_BALANCE_URL = this.url + BALANCE_PATH;
    return { COLAB_API_URL: this.url, COLAB_BALANCE_URL, COLAB_GATE_KEEP_AWAKE: "false" };
  }

  /** Has Jupyter servers ready for so many runtimes. Otherwise one starts at a first connection. */
  warm(count: number): Promise<void> {
    return this.pool.warm(count);
  }

  /** The ids of those that are alive, strangers' included. Creates that are not held end first. */
  runtimes(): string[] {
    this.account.catchUp();
    return this.account.alive().map(({ id }) => id);
  }

  /** Every VM that was ever made through the API, in order. Creates that are not held end first. */
  get created(): readonly Vm[] {
    this.account.catchUp();
    return this.account.vms.filter(({ isStranger }) => !isStranger);
  }

  /** A runtime of the same account that somebody else made. Returns its id. */
  addStranger(id = `colab-gate-${randomUUID().slice(0, 8)}`): string {
    this.account.vms.push(this.newVm(id, CPU, undefined, true));
    return id;
  }

  /** A runtime turns up under an id although its create was refused, or never seen. */
  createLate(id: string): void {
    this.account.vms.push(this.newVm(id, CPU, undefined, false));
  }

  async vanish(id: string): Promise<void> {
    const vm = this.account.find(id);
    if (!vm) throw new Error(`There is no runtime ${id}.`);
    await vm.end("vanish");
  }

  /** The next create to end is refused inside its operation. */
  refuseNextCreate(refusal: CreateRefusal): void {
    this.account.refusals.push(refusal);
  }

  /** Replaces the failure that was set for the call before, so `times: 0` mends the call. */
  failNext(name: CallName, failure: Failure = {}): void {
    this.failures.set(name, { failure, left: failure.times ?? 1 });
  }

  /** How many runtimes with this accelerator, such as "A100" or "NONE", there can be at once. */
  setCapacity(accelerator: string, runtimes: number): void {
    this.account.capacity.set(accelerator, runtimes);
  }

  /** Creates stay unfinished until `finishCreates`. */
  holdCreates(): void {
    this.account.isHoldingCreates = true;
  }

  /** Ends every unfinished create, also those for which nobody waits any more. */
  finishCreates(): void {
    this.account.isHoldingCreates = false;
    this.account.catchUp();
  }

  expireProxyTokens(): void {
    for (const vm of this.account.vms) vm.expireTokens();
  }

  dropConnections(): void {
    for (const vm of this.account.vms) vm.dropConnections();
  }

  /** Takes back each VM that has had no busy kernel with an open socket for `afterMs`. */
  async reclaimUnattended(afterMs = 0): Promise<string[]> {
    const reclaimed: string[] = [];
    const now = this.clock.now();
    for (const vm of this.created.filter(({ isAlive }) => isAlive)) {
      if (await vm.isAttended()) this.attendedAt.set(vm, now);
      else if (now - (this.attendedAt.get(vm) ?? vm.createdAt) >= afterMs) {
        await vm.end("reclaim");
        reclaimed.push(vm.id);
      }
    }
    return reclaimed;
  }

  async close(): Promise<void> {
    this.cancelPatrol();
    this.holdCreates();
    await Promise.all(this.account.vms.map((vm) => vm.end("vanish")));
    await Promise.all([shut(this.api), shut(this.proxy)]);
    if (!this.options.pool) await this.pool.close();
  }

  private patrol(afterMs: number): void {
    this.cancelPatrol = this.clock.after(Math.min(afterMs, MINUTE), () => {
      this.patrol(afterMs);
      // It fails only for a VM that ends while it is looked at.
      this.reclaimUnattended(afterMs).catch(() => {});
    });
  }

  private newVm(id: string, spec: SpecKey, version: string | undefined, isStranger: boolean): Vm {
    const url = `${this.proxyUrl}/vm-${this.account.vms.length}`;
    return new Vm(id, spec, version, isStranger, url, { pool: this.pool, clock: this.clock });
  }

  private vmAt({ url = "" }: IncomingMessage): { vm: Vm | undefined; path: string } {
    const [, index, path = "/"] = /^\/vm-(\d+)(\/.*)$/.exec(url) ?? [];
    return { vm: this.account.vms[Number(index)], path };
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const send = (status: number, body: object | string): void => {
      response.writeHead(status, { "Content-Type": "application/json; charset=UTF-8" });
      response.end(typeof body === "string" ? body : protobufJson(body));
    };
    const sendError = (error: HttpError): void => send(error.status, error.body());
    try {
      const answer = await this.answer(request);
      if ("reply" in answer) return send(200, answer.reply);
      const { status, reason, body } = answer.failure;
      if (!status) response.destroy();
      else if (body) response.writeHead(status, { "Content-Type": "text/html" }).end(body);
      else sendError(new HttpError(status, "The stand-in was told to fail this call.", reason));
    } catch (error) {
      sendError(error instanceof HttpError ? error : new HttpError(500, String(error)));
    }
  }

  private async answer(
    request: IncomingMessage,
  ): Promise<{ reply: object | string } | { failure: Failure }> {
    const body = await text(request);
    const [, token] = /^Bearer (.+)$/.exec(request.headers.authorization ?? "") ?? [];
    if (!token || !this.options.isValidToken(token)) {
      throw new HttpError(401, "The request has no valid authentication credentials.");
    }
    const url = new URL(request.url ?? "", this.url);
    const { name, id, call } = route(request.method ?? "", url);
    const query = url.searchParams;
    this.calls.push({ name, id, query: Object.fromEntries(query) });
    const planned = this.failures.get(name);
    const failure = planned && planned.left-- > 0 ? planned.failure : undefined;

    await this.onCall?.({ name, phase: "before" });
    if (failure && failure.phase !== "after") return { failure };
    try {
      const reply = await call.answer(this.account, { id, query, body: parseJson(body) });
      return failure ? { failure } : { reply };
    } finally {
      await this.onCall?.({ name, phase: "after" });
    }
  }
}

function parseJson(body: string): unknown {
  try {
    return body ? JSON.parse(body) : undefined;
  } catch {
    throw new HttpError(400, "The body is not JSON.");
  }
}
