// One runtime of the Colab stand-in: Google's proxy, in front of a real Jupyter server.
import { randomBytes } from "node:crypto";
import { type IncomingMessage, request as send, type ServerResponse } from "node:http";
import { connect } from "node:net";
import type { Duplex } from "node:stream";
import { type Clock, HOUR } from "../../../src/base/clock.js";
import type { Computer, ComputerPool } from "./colab-machines.js";

const TOKEN_HEADER = "x-colab-runtime-proxy-token";

export interface SpecKey {
  readonly variant: string;
  readonly accelerator: string;
  readonly shape: string;
}

/** A VM that was made, whether or not it is still there. */
export interface CreatedVm {
  readonly id: string;
  readonly spec: SpecKey;
  readonly version: string | undefined;
  readonly isStranger: boolean;
  readonly createdAt: number;
  readonly deletedAt: number | undefined;
  readonly endedBy: "delete" | "unassign" | "reclaim" | "vanish" | undefined;
}

export class Vm implements CreatedVm {
  readonly createdAt: number;
  deletedAt: number | undefined;
  endedBy: CreatedVm["endedBy"];
  /** Requests and sockets that were turned away for their token. */
  refusals = 0;

  readonly #tokens = new Map<string, number>();
  readonly #sockets = new Set<Duplex>();
  readonly #responses = new Set<ServerResponse>();
  readonly #pool: ComputerPool;
  readonly #clock: Clock;
  #computer: Promise<Computer> | undefined;
  #ending: Promise<void> | undefined;

  constructor(
    readonly id: string,
    readonly spec: SpecKey,
    readonly version: string | undefined,
    readonly isStranger: boolean,
    readonly url: string,
    { pool, clock }: { pool: ComputerPool; clock: Clock },
  ) {
    this.createdAt = clock.now();
    this.#pool = pool;
    this.#clock = clock;
  }

  get isAlive(): boolean {
    return this.endedBy === undefined;
  }

  /** Open websockets. */
  get sockets(): number {
    return this.#sockets.size;
  }

  /** The folder that is `/` on the VM. */
  async root(): Promise<string> {
    return (await this.boot()).jupyter.root;
  }

  connectionInfo(): { url: string; token: string; expireTime: string } {
    const token = `proxy-${randomBytes(16).toString("hex")}`;
    const expiresAt = this.#clock.now() + HOUR;
    this.#tokens.set(token, expiresAt);
    return { url: this.url, token, expireTime: new Date(expiresAt).toISOString() };
  }

  expireTokens(): void {
    this.#tokens.clear();
  }

  dropConnections(): void {
    for (const connection of [...this.#sockets, ...this.#responses]) connection.destroy();
  }

  async isAttended(): Promise<boolean> {
    if (this.#sockets.size === 0) return false;
    const kernels = await (await this.boot()).kernels();
    return kernels.some((kernel) => kernel.execution_state === "busy");
  }

  /** It is gone at once, and its processes are when this resolves. */
  end(endedBy: NonNullable<CreatedVm["endedBy"]>): Promise<void> {
    return (this.#ending ??= (async () => {
      this.endedBy = endedBy;
      this.deletedAt = this.#clock.now();
      this.dropConnections();
      const computer = await this.#computer?.catch(() => undefined);
      if (!computer) return;
      await computer.killProcesses();
      this.#pool.giveBack(computer);
    })());
  }

  async forward(request: IncomingMessage, response: ServerResponse, path: string): Promise<void> {
    const target = await this.admit(request);
    if (typeof target === "number") return void response.writeHead(target).end();
    const { method } = request;
    const options = { method, path, headers: target.headers, agent: false };
    const upstream = send(target.url, options, (reply) => {
      const { connection: _, ...headers } = reply.headers;
      reply.on("error", () => response.destroy());
      reply.pipe(response.writeHead(reply.statusCode ?? 502, headers));
    });
    this.#responses.add(response);
    upstream.on("error", () => response.destroy());
    response.on("close", () => {
      this.#responses.delete(response);
      upstream.destroy();
    });
    request.pipe(upstream);
  }

  async tunnel(request: IncomingMessage, socket: Duplex, path: string): Promise<void> {
    const target = await this.admit(request);
    if (typeof target === "number") return turnAway(socket, target);
    if (socket.destroyed) return;
    const upstream = connect({ port: Number(target.url.port), host: "127.0.0.1", noDelay: true });
    const headers = Object.entries(target.headers).map(
      ([name, value]) => `${name}: ${String(value)}\r\n`,
    );
    upstream.write(`GET ${path} HTTP/1.1\r\n${headers.join("")}\r\n`);
    this.#sockets.add(socket);
    const drop = (): void => {
      this.#sockets.delete(socket);
      socket.destroy();
      upstream.destroy();
    };
    socket.on("close", drop).on("end", drop).pipe(upstream);
    upstream.on("error", drop).pipe(socket);
  }

  /** Where to send the request on to, or the status with which to turn it away. */
  private async admit({ headers }: IncomingMessage) {
    if (!this.isAlive) return 404;
    const expiresAt = this.#tokens.get(String(headers[TOKEN_HEADER])) ?? -Infinity;
    // An expired token looks like a dead VM. The account's own token has no business here.
    if (this.#clock.now() >= expiresAt || headers.authorization) {
      this.refusals++;
      return headers[TOKEN_HEADER] ? 404 : 401;
    }
    const { jupyter } = await this.boot();
    if (!this.isAlive) return 404;
    const url = new URL(jupyter.url);
    const { [TOKEN_HEADER]: _, ...rest } = headers;
    return { url, headers: { ...rest, host: url.host, authorization: `token ${jupyter.token}` } };
  }

  private boot(): Promise<Computer> {
    return (this.#computer ??= this.#pool.take().then((computer) => {
      computer.onUnassign = () => void this.end("unassign");
      return computer;
    }));
  }
}

export function turnAway(socket: Duplex, status: number): void {
  socket.end(`HTTP/1.1 ${status} Refused\r\nContent-Length: 0\r\nConnection: close\r\n\r\n`);
}
