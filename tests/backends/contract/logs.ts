import { expect, it } from "vitest";
import type { Subject } from "../contract.js";
import { py, Run } from "../run.js";

const MARKER = /\n\[\.\.\. (\d+) bytes of output were dropped \.\.\.]\n/;

/** What is written, as a Python bytes literal, and what the log then holds. */
const CLEANINGS: [written: string, logged: string][] = [
  [String.raw`caf\xc3\xa9 \xff\n`, "café �\n"],
  [String.raw`dos\r\n\r\nlines\r\r\n`, "dos\n\nlines\n"],
  [String.raw`\x1b[1;31mred\x1b[0m\x1b(B \x1b]0;title\x07plain\x00\x08\n`, "red plain\n"],
  [String.raw`\r 10%\r 50%\r100%\n`, "100%\n"],
  [String.raw`1 of 2\r2 of 2\r\n`, "2 of 2\n"],
  [String.raw`one\x1b[2K\x1b[1Gtwo\n`, "two\n"],
  [String.raw`\rinner 1\x1b[A\n\rinner 2\x1b[A\n\rinner 3\n`, "inner 3\n"],
  [String.raw`\runfinished 1\runfinished 2`, "unfinished 2\n"],
];

export function logsContract({ backend }: Subject): void {
  it("hold what C code and subprocesses write, in order", async () => {
    const code = py`
      import ctypes, os, sys
      print("python")
      ctypes.CDLL(None).puts(b"c")
      os.system("echo shell; echo trouble >&2")
      print("é", file=sys.stderr)
    `;
    expect(await Run.toEnd(backend(), code)).toMatchObject({
      stdout: "python\nc\nshell\n",
      stderr: "trouble\né\n",
    });
  });

  it("are plain UTF-8 with bars collapsed, whether bytes come at once or one by one", async () => {
    const code = py`
      import os, time
      data = b"${CLEANINGS.map(([written]) => written).join("")}"
      os.write(1, data)
      for byte in data:
          os.write(2, bytes([byte]))
          time.sleep(0.001)
    `;
    const logged = CLEANINGS.map(([, text]) => text).join("");
    expect(await Run.toEnd(backend(), code)).toMatchObject({ stdout: logged, stderr: logged });
  });

  it("show a long progress bar once before its end", async () => {
    const code = py`
      import itertools, os, time
      for step in itertools.takewhile(lambda _: not os.path.exists("go"), itertools.count()):
          print(f"\rstep {step}", end="")
          time.sleep(0.005)
      print("\rdone")
    `;
    const run = await Run.start(backend(), code);
    await run.printed("step");
    await run.put("work/go", "");
    expect((await run.ended()).stdout).toMatch(/^step \d+\ndone\n$/);
  });

  it("keep everything up to their limit, and past it the start, the end and a count", async () => {
    const code = py`
      import sys
      print("start" + "é" * 500_000 + "end")
      print("x" * 9999, file=sys.stderr)
    `;
    const { stdout, stderr } = await Run.toEnd(backend(), code, { limits: { log_bytes: 10_000 } });
    expect(stderr).toBe(`${"x".repeat(9999)}\n`);
    const [start = "", dropped, end = ""] = stdout.split(MARKER);
    expect(start).toMatch(/^starté+$/);
    expect(end).toMatch(/^é+end\n$/);
    expect(Buffer.byteLength(start + end) + Number(dropped)).toBe(1_000_009);
    expect(Buffer.byteLength(stdout)).toBeLessThanOrEqual(10_000);
  });

  it("stay bounded under endless printers, which the cap still stops", async () => {
    const code = py`
      import os
      while True:
          os.write(1, b"line\n" * 2000)
          os.write(2, b"x" * 10_000)
    `;
    const end = await Run.toEnd(backend(), code, { seconds: 2, limits: { log_bytes: 10_000 } });
    expect(end.outcome).toBe("timed_out");
    for (const log of [end.stdout, end.stderr]) {
      expect(log).toMatch(MARKER);
      expect(log.length).toBeLessThanOrEqual(10_000);
    }
  });
}
