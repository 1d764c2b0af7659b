import { expect, it } from "vitest";
import type { Subject } from "../contract.js";
import { py, Run } from "../run.js";

export function filesContract({ backend }: Subject): void {
  it("come back when the code made or changed them", async () => {
    const code = py`
      import os, py_compile, tempfile
      py_compile.compile("main.py")
      os.makedirs("out/deep")
      open("out/deep/é.bin", "wb").write(bytes(range(256)))
      open("changed.txt", "w").write("new")
      open("read.txt").read()
      os.remove("removed.txt")
      tempfile.mkstemp()
    `;
    const files = { "changed.txt": "old", "read.txt": "same", "removed.txt": "" };
    const end = await Run.toEnd(backend(), code, { files });
    expect(end).toMatchObject({ outcome: "completed", warnings: [] });
    expect(end.files).toEqual([
      { name: "changed.txt", bytes: 3 },
      { name: "out/deep/é.bin", bytes: 256 },
    ]);
    expect([...(await end.run.bytes("work/out/deep/é.bin", 254))!]).toEqual([254, 255]);
  });

  it.runIf(process.platform === "linux")("are left out when their name is not UTF-8", async () => {
    expect(await Run.toEnd(backend(), py`open(b"bad\xff", "w").close()`)).toMatchObject({
      files: [],
      warnings: [expect.stringContaining("not valid UTF-8")],
    });
  });

  it("are left out past their number, with few warnings", async () => {
    const code = py`for n in range(500): open(f"{n:03}", "w").close()`;
    const { files, warnings } = await Run.toEnd(backend(), code, { limits: { output_files: 2 } });
    expect(files.map(({ name }) => name)).toEqual(["000", "001"]);
    expect(warnings).toHaveLength(11);
    expect(warnings[0]).toBe("'002' was left out: a run returns at most 2 files.");
    expect(warnings[10]).toBe("488 more files were left out.");
  });
}
