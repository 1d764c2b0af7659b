import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

/** Google's answer: a code, or why there is none. */
export interface Arrival {
  readonly code: string | undefined;
  readonly error: string | undefined;
}

const NOT_OURS = "This is not the answer to the sign-in that is waiting.";

/** Receives the address that Google sends the browser to, from the browser or by hand. */
export class Redirect {
  readonly state = randomBytes(24).toString("base64url");
  readonly arrival: Promise<Arrival>;
  private arrive: (arrival: Arrival) => void = () => {};
  private readonly browsers: ServerResponse[] = [];
  private readonly server = createServer((request, response) => {
    if (this.offer(request.url ?? "")) this.browsers.push(response);
    else void showPage(response, 400, NOT_OURS);
  });

  private constructor() {
    this.arrival = new Promise((resolve) => (this.arrive = resolve));
  }

  static async listen(): Promise<Redirect> {
    const redirect = new Redirect();
    await once(redirect.server.listen(0, "127.0.0.1"), "listening");
    return redirect;
  }

  get uri(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Whether the address answers this sign-in. The first that does is the arrival. */
  offer(address: string): boolean {
    const query = new URLSearchParams(/\?([^#\s"']*)/.exec(address)?.[1]);
    const [code, error] = ["code", "error"].map((name) => query.get(name) || undefined);
    if (query.get("state") !== this.state || !(code ?? error)) return false;
    this.arrive({ code, error });
    return true;
  }

  /** The browser has been kept waiting, so that its page can say how the sign-in ended. */
  async close(hasWorked: boolean): Promise<void> {
    const text = hasWorked
      ? "You are signed in. You can close this tab."
      : "The sign-in did not work. The terminal says why.";
    await Promise.all(this.browsers.map((each) => showPage(each, hasWorked ? 200 : 400, text)));
    this.server.close();
    this.server.closeAllConnections();
  }
}

/** `text` is never from the request. */
async function showPage(response: ServerResponse, status: number, text: string): Promise<void> {
  if (response.destroyed) return;
  const closed = new Promise((resolve) => response.once("close", resolve));
  response.writeHead(status, {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": "default-src 'none'",
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
  });
  response.end(
    `<!doctype html><html lang="en"><title>colab-gate</title><h1>colab-gate</h1><p>${text}</p></html>`,
  );
  await closed;
}
