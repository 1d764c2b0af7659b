import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { FOLDER } from "../../../src/runs/run-folder.js";
import { jobOf, MIB, orderOf, py, Run, waitFor } from "../run.js";
import { describeWith, succeeds } from "../tools.js";
import { python, temporaryGate } from "./fixture.js";

const gate = temporaryGate();

const SERVER = [
  process.execPath,
  "--import=tsx",
  fileURLToPath(new URL("./tiny-server.ts", import.meta.url)),
] as const;

async function serverArguments(folder: string, code: string, job = jobOf()) {
  return [folder, (await python()).executable, code, JSON.stringify(job)];
}

async function claimedBy(pid: number, token: string): Promise<Run> {
  const run = await Run.prepare(gate.backend, "");
  await run.put(FOLDER.claim, JSON.stringify({ token, pid, guard_pid: pid }));
  return run;
}

it("keeps a run going when the server and its whole process group are killed", async () => {
  const code = `print("up")\n${waitFor("go")}\nresult = "survived"`;
  const args = [...SERVER.slice(1), ...(await serverArguments(gate.folder, code))];
  const server = spawn(SERVER[0], args, { detached: true, stdio: "ignore" });
  const order = orderOf("run_tiny");
  const run = new Run(order, await gate.backend.acquire(order));
  onTestFinished(async () => {
    await gate.backend.release(order);
  });
  await run.printed("up");

  process.kill(-server.pid!, "SIGKILL");
  await once(server, "exit");

  expect(await run.machine.isRunning()).toBe(true);
  await run.put("work/go", "");
  expect(await run.ended()).toMatchObject({ outcome: "completed", result: "survived" });
});

it("neither takes for the runner nor kills a process that got its pid", async () => {
  const stranger = spawn("cat");
  onTestFinished(() => void stranger.kill());
  const run = await claimedBy(stranger.pid!, randomUUID());

  expect(await run.machine.isRunning()).toBe(false);
  await run.machine.stop();
  await gate.backend.release(run.order);

  stranger.stdin.write("still here");
  expect(String(await once(stranger.stdout, "data"))).toBe("still here");
});

it("does not take a zombie for the runner", async () => {
  const token = randomUUID();
  const neglect = "import os\nif pid := os.fork(): print(pid, flush=True)\ninput()";
  const parent = spawn((await python()).executable, ["-c", neglect, token]);
  onTestFinished(() => void parent.kill());
  const pid = Number(await once(parent.stdout, "data"));
  const run = await claimedBy(pid, token);
  expect(await run.machine.isRunning()).toBe(true);

  process.kill(pid, "SIGKILL");

  await expect.poll(() => run.machine.isRunning()).toBe(false);
  expect(process.kill(pid, 0)).toBe(true);
});

it.each(["", '{"token": "cut sh'])(
  "runs nothing after a crash left the claim %j",
  async (claim) => {
    const run = await Run.prepare(gate.backend, py`print("ran")`);
    await run.put(FOLDER.claim, claim);
    utimesSync(path.join(gate.folder, run.order.id, FOLDER.claim), 1, 1);
    await run.machine.start();
    expect(await run.machine.isRunning()).toBe(false);
    expect(await run.bytes(FOLDER.stdout)).toBeUndefined();
  },
);

it("counts the time that the computer slept against the cap", async () => {
  // A runner whose wall clock gains an hour on its monotonic one, once work/slept is there.
  const real = await python();
  const executable = path.join(gate.root, "sleepy-python");
  const sleepy = py`
    import os, runpy, sys, time
    del sys.argv[:3]
    sys.path[0] = os.path.dirname(sys.argv[0])
    now, slept = time.time, sys.argv[1] + "/work/slept"
    time.time = lambda: now() + 3600 * os.path.exists(slept)
    runpy.run_path(sys.argv[0], run_name="__main__")
  `;
  const script = `#!/bin/sh\nexec "${real.executable}" -c '${sleepy}' "$@"\n`;
  writeFileSync(executable, script, { mode: 0o755 });
  const backend = gate.create({ python: async () => ({ ...real, executable }) });
  const run = await Run.start(backend, `print("up")\n${waitFor("never")}`, { seconds: 600 });
  await run.printed("up");

  await run.put("work/slept", "");

  const { outcome, seconds } = await run.ended();
  expect(outcome).toBe("timed_out");
  expect(seconds).toBeGreaterThan(3600);
});

it.runIf(process.platform === "linux")("keeps its memory flat under an endless line", async () => {
  const code = py`
    import os, sys
    for _ in range(100):
        os.write(2, b"x" * ${MIB})
    print("flooded")
    ${waitFor("never")}
  `;
  const run = await Run.start(gate.backend, code);
  await run.printed("flooded");
  const status = readFileSync(`/proc/${(await run.json(FOLDER.claim)).pid}/status`, "utf8");
  expect(Number(/VmHWM:\s*(\d+)/.exec(status)![1]) * 1024).toBeLessThan(50 * MIB);
});

// Bubblewrap is here only to give the server a small disk of its own.
const canSizeDisk = succeeds(
  "bwrap",
  "--bind",
  "/",
  "/",
  "--size",
  "4096",
  "--tmpfs",
  "/tmp",
  "true",
);

describeWith("a bubblewrap with --size", canSizeDisk, "on a small disk", () => {
  async function exitOf(code: string) {
    const disk = path.join(gate.root, "disk");
    mkdirSync(disk, { recursive: true });
    const mount = ["--dev-bind", "/", "/", "--size", String(16 * MIB), "--tmpfs", disk];
    const args = [...mount, ...SERVER, ...(await serverArguments(disk, code))];
    return JSON.parse((await promisify(execFile)("bwrap", args)).stdout);
  }

  it("stops code that is about to fill it, also with a file that has no name", async () => {
    const code = py`
      import tempfile
      file = tempfile.TemporaryFile()
      file.write(bytes(${12 * MIB}))
      ${waitFor("never")}
    `;
    expect(await exitOf(code)).toMatchObject({
      outcome: "failed",
      error: expect.stringContaining("the disk is almost full"),
    });
  });

  it("still tells how a run ended that filled it to the last byte", async () => {
    const code = py`
      import os
      try:
          os.posix_fallocate(os.open("all", os.O_CREAT | os.O_WRONLY), 0,
                             os.statvfs(".").f_bavail * os.statvfs(".").f_frsize)
      finally:
          print("no room for this")
          os._exit(1)
    `;
    expect(await exitOf(code)).toMatchObject({ outcome: "failed", files: [{ name: "all" }] });
  });
});
