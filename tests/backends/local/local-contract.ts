import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { FOLDER } from "../../../src/runs/run-folder.js";
import { py, resultOf, Run, spawnStragglers, waitFor } from "../run.js";
import { processesWith } from "../tools.js";
import { python, type temporaryGate } from "./fixture.js";

/** What the local backend must do beyond the port's contract, with and without the sandbox. */
export function localContract(gate: ReturnType<typeof temporaryGate>): void {
  async function startWithStragglers() {
    const marker = randomUUID();
    const run = await Run.start(gate.backend, spawnStragglers(marker) + waitFor("never"));
    await run.printed("spawned");
    return { run, marker, claim: await run.json(FOLDER.claim) };
  }

  describe("the runner", () => {
    it("goes on when its guard is killed", async () => {
      const { run, marker, claim } = await startWithStragglers();
      process.kill(claim.guard_pid, "SIGKILL");
      expect(await run.machine.isRunning()).toBe(true);
      await run.machine.stop();
      expect((await run.ended()).outcome).toBe("cancelled");
      expect(processesWith(marker)).toEqual([]);
    });

    it("is stopped by force when it hangs", async () => {
      const { run, marker, claim } = await startWithStragglers();
      process.kill(claim.pid, "SIGSTOP");
      process.kill(claim.guard_pid, "SIGSTOP");
      await (await run.through(gate.create())).machine.stop();
      expect(await run.machine.isRunning()).toBe(false);
      expect(processesWith(marker)).toEqual([]);
    });

    it("checks what the code leaves in the channel", async () => {
      const code = py`
        import os
        os.chdir(os.environ["GATE_RUN_CHANNEL"])
        open("result", "w").write("[NaN, 1e999]")
        open("board", "wb").write(os.urandom(5000))
        os.symlink("/etc/passwd", "error")
        os.mkfifo("warning")
        os._exit(1)
      `;
      expect(await Run.toEnd(gate.backend, code)).toMatchObject({
        error: "The code exited with status 1.",
        result: ["NaN", "Infinity"],
        progress: undefined,
      });
    });
  });

  describe("the environment", () => {
    const environment = {
      ...process.env,
      PATH: `.::${process.env.PATH}`,
      TZ: "Asia/Tokyo",
      CUDA_VISIBLE_DEVICES: "1",
      COLAB_GATE_ADMIN_KEY: "s3cret",
      SMTP_PASSWORD: "s3cret",
      LC_SMUGGLED: "s3cret",
      HTTPS_PROXY: "http://user:s3cret@proxy.invalid",
    };
    const code = "import os\nresult = dict(os.environ)";

    it("holds what is allowed and no secret, in the runner either", async () => {
      const run = await Run.start(gate.create({ environment }), `${waitFor("go")}\n${code}`);
      const { pid } = await run.json(FOLDER.claim);
      const runners = process.platform === "linux" ? readFileSync(`/proc/${pid}/environ`) : "";
      await run.put("work/go", "");
      const { result } = await run.ended();

      expect(JSON.stringify(result) + runners.toString()).not.toMatch(/s3cret|COLAB_GATE/);
      expect(result).toMatchObject({
        TZ: "Asia/Tokyo",
        MPLBACKEND: "Agg",
        CUDA_VISIBLE_DEVICES: "-1",
        HOME: path.join(gate.folder, run.order.id, "home"),
      });
      expect(result.PATH.split(":")[0]).toBe(path.dirname((await python()).executable));
      expect(result.PATH.split(":").filter((entry: string) => entry[0] !== "/")).toEqual([]);
    });

    it("shows the admin's choice of GPUs to other hardware", async () => {
      const seen = await resultOf(gate.create({ environment }), code, { hardware: "gpu" });
      expect(seen.CUDA_VISIBLE_DEVICES).toBe("1");
    });

    it("has a temporary folder that goes with the run", async () => {
      const { result, run } = await Run.toEnd(
        gate.backend,
        "import tempfile\nresult = tempfile.mkstemp()[1]",
      );
      expect(await run.text(`tmp/${path.basename(result)}`)).toBe("");
      await gate.backend.release(run.order);
      expect(existsSync(result)).toBe(false);
    });

    it("has none of the server's open files", async () => {
      // Node sets close-on-exec on all that it opens, so a wrapper plays the store that does not.
      const real = await python();
      const executable = path.join(gate.root, "leaky-python");
      const script = `#!/bin/sh\nexec "${real.executable}" "$@" 7</etc/passwd\n`;
      writeFileSync(executable, script, { mode: 0o755 });
      const check = "import os\nresult = os.path.exists('/dev/fd/7')\nprint(result)";
      expect(spawnSync(executable, ["-c", check]).stdout.toString()).toBe("True\n");

      const backend = gate.create({ python: async () => ({ ...real, executable }) });
      expect(await resultOf(backend, check)).toBe(false);
    });
  });

  it("releases a folder that the code made hard to remove", async () => {
    const code = py`
      import os
      os.makedirs("locked/inner")
      os.chmod("locked", 0)
      for _ in range(30):
          os.mkdir("d" * 200)
          os.chdir("d" * 200)
      open("bottom", "w").close()
    `;
    const { outcome, run } = await Run.toEnd(gate.backend, code);
    expect(outcome).toBe("completed");
    await gate.backend.release(run.order);
    expect(existsSync(path.join(gate.folder, run.order.id))).toBe(false);
  });
}
