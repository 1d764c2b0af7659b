import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { scratchFolder } from "../../support/scratch.js";
import { setUp, TENANT } from "./fixture.js";

const ON = { COLAB_GATE_KEEP_AWAKE: "true" };

/** Puts tools on the PATH that, like the real ones, run their last argument. Returns their diary. */
function standInTools(): () => string[] {
  const folder = scratchFolder();
  const diary = join(folder, "diary");
  const script = `#!/bin/sh\necho awake >> "${diary}"\nfor last; do :; done\n$last\necho asleep >> "${diary}"\n`;
  writeFileSync(diary, "");
  for (const tool of ["caffeinate", "systemd-inhibit"]) {
    writeFileSync(join(folder, tool), script, { mode: 0o755 });
  }
  usePath(`${folder}:${process.env.PATH}`);
  return () => readFileSync(diary, "utf8").split("\n").filter(Boolean);
}

function usePath(path: string): void {
  vi.stubEnv("PATH", path);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe.skipIf(process.platform === "win32")("this computer", () => {
  it("is kept awake from the first VM until the last is released", async () => {
    const diary = standInTools();
    const { start, create, orderOf } = await setUp();
    const backend = start(ON);
    const [first, second] = [orderOf(), orderOf()];
    await create(first, backend);
    await create(second, backend);
    await backend.release(first);
    await expect.poll(diary).toEqual(["awake"]);
    await backend.release(second);
    await expect.poll(diary).toEqual(["awake", "asleep"]);
  });

  it("is kept awake for a VM of the server before, if the setting says so, until it closes", async () => {
    const diary = standInTools();
    const { start, create, orderOf } = await setUp();
    await create(orderOf());
    const next = start(ON);
    await next.watch(TENANT);
    await expect.poll(diary).toEqual(["awake"]);
    await next.close();
    await expect.poll(diary).toEqual(["awake", "asleep"]);
  });

  it("may sleep again once the server is killed", async () => {
    const diary = standInTools();
    const module = new URL("../../../src/backends/colab/keep-awake.ts", import.meta.url);
    const code = `const { KeepAwake } = await import("${module.href}");
      new KeepAwake(console).set("a VM", true);
      process.stdin.resume();`;
    const server = spawn(process.execPath, ["--import=tsx", "--input-type=module", "-e", code]);
    onTestFinished(() => void server.kill("SIGKILL"));
    await expect.poll(diary).toEqual(["awake"]);
    server.kill("SIGKILL");
    await expect.poll(diary).toEqual(["awake", "asleep"]);
  });

  it("gets one line in the log when it has no tool for that", async () => {
    const { start, create, orderOf, logged, folder } = await setUp();
    mkdirSync(join(folder, "empty"));
    usePath(join(folder, "empty"));
    const backend = start(ON);
    for (const order of [orderOf(), orderOf()]) {
      await create(order, backend);
      await backend.release(order);
    }
    expect(logged).toEqual([expect.stringContaining("cannot be kept awake")]);
  });
});
