import { z } from "zod";
import { GateError } from "../../base/errors.js";
import { encodePath, type JupyterApi, RequestError } from "./api.js";
import type { JupyterAddress } from "./host.js";

const sessionSchema = z.object({
  id: z.string(),
  path: z.string().nullish(),
  kernel: z.object({ id: z.string(), execution_state: z.string().nullish() }),
});
export type Session = z.infer<typeof sessionSchema>;

const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof RequestError && error.status === status;

/** A run's folder and kernel on a Jupyter server. Both are found again by the folder's path. */
export class Place {
  private readonly sessionPath: string;

  constructor(
    private readonly api: JupyterApi,
    readonly folder: string,
  ) {
    this.sessionPath = `${folder}/colab-gate.ipynb`;
  }

  hasFolder(): Promise<boolean> {
    return this.api.persist((address) => this.hasFolderAt(address));
  }

  async hasFolderAt(address: JupyterAddress): Promise<boolean> {
    const path = `api/contents/${encodePath(this.folder)}?content=0`;
    try {
      await this.api.once(address, { method: "GET", path });
      return true;
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      // An expired token and a dead machine give 404 too, but then so does this.
      await this.sessionsAt(address);
      return false;
    }
  }

  async makeFolderAt(address: JupyterAddress): Promise<void> {
    const parts = this.folder.split("/");
    for (let depth = 1; depth <= parts.length; depth++) {
      const path = `api/contents/${encodePath(parts.slice(0, depth).join("/"))}`;
      await this.api.once(address, { method: "PUT", path, body: { type: "directory" } });
    }
  }

  /** Then no cell has ever worked in it. */
  async isFolderEmpty(): Promise<boolean> {
    const path = `api/contents/${encodePath(this.folder)}`;
    const reply = await this.api.call({ method: "GET", path });
    return z.object({ content: z.array(z.unknown()) }).parse(reply).content.length === 0;
  }

  async removeEmptyFolder(): Promise<void> {
    await this.api.call({ method: "DELETE", path: `api/contents/${encodePath(this.folder)}` });
  }

  /** Jupyter answers with the path's session if it has one, and otherwise starts a kernel. */
  async sessionAt(address: JupyterAddress): Promise<Session> {
    const kernel = { name: "python3" };
    const body = { path: this.sessionPath, name: "colab-gate", type: "notebook", kernel };
    try {
      const reply = await this.api.once(address, { method: "POST", path: "api/sessions", body });
      return sessionSchema.parse(reply);
    } catch (error) {
      if (!hasStatus(error, 501)) throw error;
      throw new GateError(
        "backend_unavailable",
        'The Jupyter server has no kernel named "python3". Install ipykernel in its Python.',
      );
    }
  }

  /** A session's kernel goes with it. A lost reply can have left two. */
  endSessions(): Promise<void> {
    return this.api.persist(async (address) => {
      for (const { id, path } of await this.sessionsAt(address)) {
        if (path !== this.sessionPath) continue;
        await this.api.once(address, { method: "DELETE", path: `api/sessions/${encodePath(id)}` });
      }
    });
  }

  private async sessionsAt(address: JupyterAddress): Promise<Omit<Session, "kernel">[]> {
    const reply = await this.api.once(address, { method: "GET", path: "api/sessions" });
    return z.array(sessionSchema.omit({ kernel: true })).parse(reply);
  }
}
