import { randomUUID } from "node:crypto";
import { expect, it } from "vitest";
import type { Subject } from "../contract.js";
import { MIB, py, resultOf, Run, spawnStragglers, waitFor } from "../run.js";
import { processesWith } from "../tools.js";

export function capsContract({ backend }: Subject): void {
  it("stop code that ignores signals, and all that it started, on time", async () => {
    const marker = randomUUID();
    const stubborn = "import signal\nsignal.signal(15, signal.SIG_IGN)\n";
    const code = `${stubborn}${spawnStragglers(marker)}while True: pass`;
    const end = await Run.toEnd(backend(), code, { seconds: 2 });
    expect(end).toMatchObject({ outcome: "timed_out", stdout: "spawned\n" });
    expect(end.error).toContain("time cap");
    expect(end.seconds).toBeGreaterThan(1.5);
    expect(processesWith(marker)).toEqual([]);
  });

  it("start nothing when no time is left", async () => {
    expect(await Run.toEnd(backend(), py`print("ran")`, { seconds: 0 })).toMatchObject({
      outcome: "timed_out",
      stdout: "",
    });
  });

  it("count the memory of all processes together", async () => {
    const code = py`
      import os
      os.fork(); os.fork()
      ballast = b"x" * ${40 * MIB}
      ${waitFor("never")}
    `;
    expect(await Run.toEnd(backend(), code, { limits: { memory_bytes: 120 * MIB } })).toMatchObject(
      {
        outcome: "failed",
        error: expect.stringMatching(/of memory, and the limit is 120 MiB/),
      },
    );
  });

  it.runIf(process.platform === "linux")(
    "count neither reserved addresses nor a page twice",
    async () => {
      const code = py`
        import mmap, os, time
        reserved = mmap.mmap(-1, ${1024 * MIB}, flags=mmap.MAP_PRIVATE)
        ballast = b"x" * ${60 * MIB}
        os.fork(); os.fork()
        time.sleep(0.4)
        result = "alive"
      `;
      const limits = { memory_bytes: 120 * MIB };
      expect(await resultOf(backend(), code, { limits })).toBe("alive");
    },
  );

  it.each([
    ["goes on", waitFor("never")],
    ["ends at once", ""],
  ])("fail code that writes too much and %s", async (_, rest) => {
    const code = `open("a", "w").write("x")\nopen("b", "wb").write(bytes(${MIB}))\n${rest}`;
    expect(await Run.toEnd(backend(), code, { limits: { output_bytes: MIB } })).toMatchObject({
      outcome: "failed",
      error: expect.stringContaining("more than the limit of 1 MiB"),
      files: [{ name: "a", bytes: 1 }],
      warnings: [expect.stringContaining("'b' was left out")],
    });
  });

  it("do not count the task's own files as output", async () => {
    const options = { files: { big: "x".repeat(2000) }, limits: { output_bytes: 1000 } };
    expect(await resultOf(backend(), "result = 1", options)).toBe(1);
  });
}
