import { HOUR, MINUTE, SECOND } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { MachineLostError } from "../../runs/backend.js";
import type { JupyterAddress, JupyterHost } from "../jupyter/host.js";
import type { Parts } from "./parts.js";
import { type Attempt, type OrderName, settle } from "./records.js";

const RENEW_AHEAD = 5 * MINUTE;
/** Also what keeps a clock that is hours ahead of Google's from renewing at each request. */
const RENEW_AT_MOST_EVERY = 30 * SECOND;

const GONE =
  "The Colab runtime is gone: Google took it back, or it was ended in Colab or at its time limit.";

/** The way to one runtime's Jupyter server, with a proxy token that is kept fresh. */
export class RuntimeHost implements JupyterHost {
  readonly folder = "content/colab-gate";
  private connection: { address: JupyterAddress; expiresAt: number } | undefined;
  private renewal: Promise<JupyterAddress> | undefined;
  private askedAt = -Infinity;
  private isGone = false;

  constructor(
    private readonly parts: Parts,
    private readonly order: OrderName,
    private readonly attempt: Attempt,
  ) {}

  async address(): Promise<JupyterAddress> {
    if (this.isGone || !this.connection) return this.renew();
    const { address, expiresAt } = this.connection;
    const now = this.parts.clock.now();
    if (now < expiresAt - RENEW_AHEAD) return address;
    if (Math.abs(now - this.askedAt) < RENEW_AT_MOST_EVERY) return address;
    if (now >= expiresAt) return this.renew();
    // The token still works, so trouble with the control plane holds no request up.
    this.renew().catch((error: unknown) =>
      this.parts.log.warn({ cause: messageOf(error) }, "Could not renew a runtime's token."),
    );
    return address;
  }

  async recheck(): Promise<void> {
    await this.renew();
  }

  private renew(): Promise<JupyterAddress> {
    return (this.renewal ??= this.ask().finally(() => (this.renewal = undefined)));
  }

  private async ask(): Promise<JupyterAddress> {
    if (this.isGone) throw new MachineLostError(GONE);
    const { api, records, clock } = this.parts;
    this.askedAt = clock.now();
    const runtime = await api.runtime(this.attempt.runtimeId);
    if (!runtime) {
      this.isGone = true;
      await records.note(this.order, (record) =>
        // A release that is under way knows better when it went.
        record.isClosed ? record : settle(this.attempt, clock.now(), "found")(record),
      );
      throw new MachineLostError(GONE);
    }
    if (!runtime.connectionInfo) throw new Error("Colab gives no address for the runtime yet.");
    const { url, token, expireTime = "" } = runtime.connectionInfo;
    const address = {
      url: url.replace(/\/+$/, ""),
      headers: { "X-Colab-Runtime-Proxy-Token": token, "X-Colab-Client-Agent": "colab-gate-mcp" },
    };
    // No later than an hour from now, in case this computer's clock is behind.
    const expiresAt = Math.min(Date.parse(expireTime) || Infinity, this.askedAt + HOUR);
    this.connection = { address, expiresAt };
    return address;
  }
}
