import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import type { JupyterHost } from "../../../src/backends/jupyter/host.js";
import {
  JupyterMachine,
  type JupyterMachineOptions,
} from "../../../src/backends/jupyter/machine.js";
import { FOLDER } from "../../../src/runs/run-folder.js";
import {
  hasJupyter,
  JupyterServer,
  type JupyterServerOptions,
} from "../../stand-ins/jupyter-server.js";
import { jobOf, orderOf, Run } from "../run.js";
import { describeWith } from "../tools.js";
import { Proxy } from "./proxy.js";

/** The suite's tests share one server. */
export function describeWithJupyter(
  name: string,
  suite: (server: () => JupyterServer) => void,
  options: () => JupyterServerOptions | Promise<JupyterServerOptions> = () => ({}),
): void {
  describeWith("jupyter_server and ipykernel", hasJupyter, name, () => {
    let server: JupyterServer;
    beforeAll(async () => void (server = await JupyterServer.start(await options())));
    afterAll(() => server?.stop());
    suite(() => server);
  });
}

export async function askServer(
  server: JupyterServer,
  path: string,
  method = "GET",
  body?: object,
): Promise<any> {
  const headers = { Authorization: `token ${server.token}` };
  const reply = await fetch(`${server.url}/${path}`, {
    method,
    headers,
    body: body && JSON.stringify(body),
  });
  return reply.status === 204 ? undefined : reply.json();
}

/** A machine that is reached through a proxy, and removed when the test ends. It is not open yet. */
export async function proxiedMachine(
  server: JupyterServer,
  options: Partial<JupyterMachineOptions> = {},
) {
  const proxy = await Proxy.start(server);
  const id = `run_${randomBytes(8).toString("hex")}`;
  /** What a backend knows. A recheck gets it the proxy's current token, or the verdict. */
  const known = { token: proxy.token, rechecks: 0, verdict: undefined as Error | undefined };
  const host: JupyterHost = {
    folder: "content/runs",
    address: async () => ({ url: proxy.url, headers: { "X-Proxy-Token": known.token } }),
    async recheck() {
      known.rechecks++;
      if (known.verdict) throw known.verdict;
      known.token = proxy.token;
    },
  };
  const create = (more: Partial<JupyterMachineOptions> = {}) => {
    const made = new JupyterMachine({ host, id, hardware: "cpu", ...options, ...more });
    onTestFinished(() => made.close());
    return made;
  };
  onTestFinished(async () => {
    await proxy.close();
    const headers = { Authorization: `token ${server.token}` };
    const direct = {
      ...host,
      address: async () => ({ url: server.url, headers }),
      recheck: async () => {},
    };
    await new JupyterMachine({ host: direct, id, hardware: "cpu" }).remove();
  });
  const machine = create();
  const run = new Run(orderOf(id), machine);
  return {
    proxy,
    known,
    machine,
    run,
    create,
    folder: join(server.root, host.folder, id),
    start: async (code: string) => {
      await machine.open();
      await run.put("work/main.py", code);
      await run.put(FOLDER.job, JSON.stringify(jobOf()));
      await machine.start();
    },
    kernels: async (): Promise<{ id: string; execution_state: string; connections: number }[]> =>
      (await askServer(server, "api/sessions"))
        .filter((session: any) => session.path.includes(id))
        .map((session: any) => session.kernel),
  };
}
