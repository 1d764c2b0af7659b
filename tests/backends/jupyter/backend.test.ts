import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { JupyterBackend } from "../../../src/backends/jupyter/backend.js";
import type { JupyterSettings } from "../../../src/config/settings.js";
import { MachineLostError, NotNowError } from "../../../src/runs/backend.js";
import { backendContract } from "../contract.js";
import { notebookContract } from "../notebook-contract.js";
import { MIB, orderOf, resultOf, Run } from "../run.js";
import { askServer, describeWithJupyter } from "./fixture.js";
import { Proxy } from "./proxy.js";

const backendFor = ({ url, token }: JupyterSettings) =>
  new JupyterBackend({ settings: { url, token }, hardware: ["cpu", "gpu"] });

describeWithJupyter(
  "the jupyter backend",
  (server) => {
    let shared: JupyterBackend | undefined;
    const backend = () => (shared ??= backendFor(server()));

    backendContract({ backend, restarted: () => backendFor(server()) });
    notebookContract({ backend });

    it("tells the server's version", async () => {
      expect(await backend().probe()).toMatch(/^\d+\.\d+/);
    });

    it("names the setting, and not the token, when that is refused", async () => {
      const refused = backendFor({ url: server().url, token: "wrong-s3cret" });
      const error = await refused.acquire(orderOf("run_x")).catch((cause) => cause);
      expect(error).toMatchObject({ code: "backend_unavailable" });
      expect(error.message).toContain("JUPYTER_TOKEN");
      expect(error.message).not.toContain("s3cret");
      await expect(refused.probe()).rejects.toThrow("JUPYTER_TOKEN");
    });

    it("names the setting when the address is not a server's", async () => {
      const astray = backendFor({ url: `${server().url}/lab`, token: server().token });
      await expect(astray.acquire(orderOf("run_x"))).rejects.toMatchObject({
        code: "backend_unavailable",
        message: expect.stringContaining("JUPYTER_URL"),
      });
    });

    it("lets a run wait while the server is down", async () => {
      const proxy = await Proxy.start(server());
      onTestFinished(() => proxy.close());
      proxy.isDown = true;
      const error = await backendFor(proxy)
        .acquire(orderOf("run_x"))
        .catch((cause) => cause);
      await expect(backendFor(proxy).find(orderOf("run_x"))).rejects.toThrow(NotNowError);
      expect(error).toBeInstanceOf(NotNowError);
      expect(error).toMatchObject({
        waitsFor: "capacity",
        message: expect.stringContaining("JUPYTER_URL"),
      });
    });

    it("gives the code the server's environment without Jupyter's tokens", async () => {
      const code = "import os\nresult = dict(os.environ)";
      const seen = await resultOf(backend(), code);
      expect(JSON.stringify(seen)).not.toMatch(new RegExp(`${server().token}|hub-s3cret`));
      expect(seen).toMatchObject({ ADMINS_OWN: "kept", CUDA_VISIBLE_DEVICES: "-1" });
      expect((await resultOf(backend(), code, { hardware: "gpu" })).CUDA_VISIBLE_DEVICES).toBe("1");
    });

    it("releases its own kernel and folder only, and whoever else held them makes no new ones", async () => {
      const run = await Run.prepare(backend(), "");
      const session = { path: "colab-gate/theirs.ipynb", type: "notebook" };
      const theirs = await askServer(server(), "api/sessions", "POST", session);
      writeFileSync(join(server().root, session.path), "{}");

      await backendFor(server()).release(run.order);

      await expect(run.machine.isRunning()).rejects.toThrow(MachineLostError);
      expect(await askServer(server(), "api/kernels")).toMatchObject([{ id: theirs.kernel.id }]);
      const left = readdirSync(join(server().root, "colab-gate"));
      expect(left.filter((name) => name !== ".packages")).toEqual(["theirs.ipynb"]);
    });
  },
  () => ({
    environment: {
      JUPYTERHUB_API_TOKEN: "hub-s3cret",
      ADMINS_OWN: "kept",
      CUDA_VISIBLE_DEVICES: "1",
    },
  }),
);

describeWithJupyter(
  "a Jupyter server with no token",
  (server) => {
    it("runs code, also where the folder of all runs is a link within its root", async () => {
      const elsewhere = join(server().root, "large disk");
      mkdirSync(elsewhere);
      symlinkSync(elsewhere, join(server().root, "colab-gate"));
      const backend = backendFor({ url: server().url, token: undefined });
      const { run } = await Run.toEnd(backend, `open("large", "wb").write(bytes(${MIB}))`);
      expect(await run.bytes("work/large")).toHaveLength(MIB);
      expect(existsSync(join(elsewhere, run.order.id, "exit.json"))).toBe(true);
    });
  },
  () => ({ args: ["--IdentityProvider.token="] }),
);

describeWithJupyter(
  "a Jupyter server whose kernels do not see its files",
  (server) => {
    it("fails with the cause, and is left as it was", async () => {
      const backend = backendFor(server());
      await expect(backend.acquire(orderOf("run_x"))).rejects.toMatchObject({
        code: "backend_unavailable",
        message: expect.stringContaining("does not see the server's files"),
      });
      await backend.release(orderOf("run_x"));
      expect(await askServer(server(), "api/kernels")).toEqual([]);
      expect(existsSync(join(server().root, "colab-gate/run_x"))).toBe(false);
    });
  },
  () => ({
    args: ["--MappingKernelManager.root_dir=/", "--FileContentsManager.delete_to_trash=False"],
  }),
);
