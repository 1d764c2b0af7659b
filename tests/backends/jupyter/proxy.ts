// A loopback proxy in front of a Jupyter server that wants a token of its own, and fails on demand.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { WebSocket, WebSocketServer } from "ws";
import type { JupyterServer } from "../../stand-ins/jupyter-server.js";

/** What to do with a reply in place of passing it on. Returns false to pass it on after all. */
type Interference = (
  request: IncomingMessage,
  reply: IncomingMessage,
  out: ServerResponse,
) => boolean;

export class Proxy {
  url = "";
  /** Any other gets a 404, as an expired one can on Colab. */
  token = randomUUID();
  isDown = false;
  ignoresRange = false;
  interfere: Interference | undefined;
  readonly requests: string[] = [];
  readonly fromClient: any[] = [];
  readonly fromKernel: any[] = [];
  readonly sockets = new Set<WebSocket>();

  private readonly frozen = new WeakSet<WebSocket>();
  private readonly upgrader = new WebSocketServer({ noServer: true });
  private readonly server = http
    .createServer((request, out) => this.forward(request, out))
    .on("upgrade", (request, socket, head) => this.relay(request, socket, head));

  private constructor(private readonly target: JupyterServer) {}

  static async start(target: JupyterServer): Promise<Proxy> {
    const proxy = new Proxy(target);
    await once(proxy.server.listen(0, "127.0.0.1"), "listening");
    proxy.url = `http://127.0.0.1:${(proxy.server.address() as AddressInfo).port}`;
    return proxy;
  }

  expireToken(): void {
    this.token = randomUUID();
  }

  dropSockets(): void {
    for (const socket of this.sockets) socket.terminate();
  }

  /** They stay open and pass nothing. */
  freezeSockets(): void {
    for (const socket of this.sockets) this.frozen.add(socket);
  }

  sendAsKernel(message: object): void {
    for (const socket of this.sockets) socket.send(JSON.stringify(message));
  }

  async close(): Promise<void> {
    this.isDown = true;
    this.dropSockets();
    this.server.close().closeAllConnections();
  }

  private refusalOf(request: IncomingMessage): number | undefined {
    this.requests.push(`${request.method} ${request.url}`);
    if (this.isDown) return 503;
    return request.headers["x-proxy-token"] === this.token ? undefined : 404;
  }

  private forward(request: IncomingMessage, out: ServerResponse): void {
    const refusal = this.refusalOf(request);
    if (refusal) {
      const message = `No way in with ${String(request.headers["x-proxy-token"])}`;
      return void out.writeHead(refusal).end(JSON.stringify({ message }));
    }
    const headers = { ...request.headers, authorization: `token ${this.target.token}` };
    if (this.ignoresRange) delete headers.range;
    const onward = http.request(this.target.url + request.url, { method: request.method, headers });
    onward.on("error", () => out.destroy());
    onward.on("response", (reply) => {
      out.on("close", () => reply.destroy());
      if (!this.interfere?.(request, reply, out))
        reply.pipe(out.writeHead(reply.statusCode!, reply.headers));
    });
    request.pipe(onward);
  }

  private relay(request: IncomingMessage, raw: Duplex, head: Buffer): void {
    raw.on("error", () => {});
    const refusal = this.refusalOf(request);
    if (refusal) return void raw.end(`HTTP/1.1 ${refusal} Refused\r\n\r\n`);
    const kernel = new WebSocket(this.target.url.replace("http", "ws") + request.url, {
      headers: { authorization: `token ${this.target.token}` },
    });
    kernel.on("error", () => raw.destroy()).on("close", () => raw.destroy());
    raw.on("close", () => kernel.terminate());
    kernel.on("open", () => {
      this.upgrader.handleUpgrade(request, raw, head, (client) => {
        const passTo = (to: WebSocket, seen: unknown[]) => (data: Buffer) => {
          if (this.frozen.has(client)) return;
          seen.push(JSON.parse(data.toString()));
          to.send(data.toString());
        };
        this.sockets.add(client);
        client.on("close", () => this.sockets.delete(client));
        client.on("message", passTo(kernel, this.fromClient));
        kernel.on("message", passTo(client, this.fromKernel));
      });
    });
  }
}
