import { expect, it } from "vitest";
import type { Subject } from "../contract.js";
import { py, Run } from "../run.js";

const framesOf = (error: string | null) => error?.match(/File ".*", line \d+/g);

export function failuresContract({ backend }: Subject): void {
  it("shows the user's files, lines and source, and no other frames", async () => {
    const code = py`
      import os, tools
      size = 1
      os.remove(__file__)
      os.chdir("/")
      try:
          tools.divide(size)
      except ZeroDivisionError as error:
          raise RuntimeError("no good") from error
    `;
    const files = { "tools.py": "def divide(n):\n    return 1 / n\n" };
    const end = await Run.toEnd(backend(), code, { files, params: { size: 0 } });
    expect(end.outcome).toBe("failed");
    expect(framesOf(end.error)).toEqual([
      'File "main.py", line 6',
      'File "tools.py", line 2',
      'File "main.py", line 8',
    ]);
    expect(end.error).toMatch(/tools\.divide\(size\).*return 1 \/ n.*RuntimeError: no good$/s);
    expect(end.stderr).toBe(`${end.error}\n`);
  });

  it("points at a syntax error in an imported file", async () => {
    const { error } = await Run.toEnd(backend(), "import bad", { files: { "bad.py": "\nx = (" } });
    expect(framesOf(error)).toEqual(['File "main.py", line 1', 'File "bad.py", line 2']);
  });

  it("keeps the type, the place and both ends of a very long message", async () => {
    const { error } = await Run.toEnd(backend(), py`raise ValueError("é" * 100_000 + "the end")`);
    expect(error).toMatch(/line 1[^]*\nValueError: é+ \[cut] é+the end$/);
  });

  it("keeps the end of an error of very many lines", async () => {
    const { error } = await Run.toEnd(backend(), py`raise ValueError("é\n" * 50_000 + "the end")`);
    expect(error).toMatch(/^\[start cut] [é\n]+the end$/);
    expect(Buffer.byteLength(error!)).toBeLessThanOrEqual(8000);
  });

  it.each([
    ["sys.exit(3)", /exited with status 3\.$/],
    ["sys.exit('no data')", /exited with: no data$/],
    ["print('why', file=sys.stderr); os._exit(4)", /status 4\..*\nwhy$/],
    ["os.kill(os.getpid(), 9)", /killed by SIGKILL/],
    ["os.killpg(0, 15)", /killed by SIGTERM/],
    ["input('name? ')", /line 2.*EOFError: input\(\) cannot work[^\n]*$/s],
    ["f = lambda: f(); f()", /RecursionError/],
    ["sys.stderr.close(); 1 / 0", /ZeroDivisionError/],
    ["raise KeyboardInterrupt", /KeyboardInterrupt$/],
  ])("explains %s", async (line, error) => {
    expect(await Run.toEnd(backend(), `import os, sys\n${line}`)).toMatchObject({
      outcome: "failed",
      error: expect.stringMatching(error),
    });
  });

  it("is not what os._exit(0) is, though the result is lost", async () => {
    expect(await Run.toEnd(backend(), "import os\nresult = 1\nos._exit(0)")).toMatchObject({
      outcome: "completed",
      result: undefined,
      warnings: [expect.stringContaining("os._exit")],
    });
  });
}
