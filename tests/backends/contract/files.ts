import { Readable } from "node:stream";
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

  it("are left out, and cannot be read, when they are links or pipes or oddly named", async () => {
    const code = py`
      import os
      os.symlink("/etc/passwd", "link")
      os.symlink("/etc", "linked-folder")
      os.symlink("main.py", "near-link")
      os.mkfifo("pipe")
      for name in ["new\nline", "back\\slash", "fine"]:
          open(name, "w").close()
    `;
    const { files, warnings, run } = await Run.toEnd(backend(), code);
    expect(files).toEqual([{ name: "fine", bytes: 0 }]);
    expect(warnings).toEqual([
      expect.stringMatching(/^'back.*backslash/),
      "'link' was left out: it is a link.",
      "'linked-folder' was left out: it is a link.",
      "'near-link' was left out: it is a link.",
      expect.stringMatching(/^'new\\nline'.*control character/),
      "'pipe' was left out: it is not a regular file.",
    ]);
    for (const name of ["link", "linked-folder/passwd", "near-link", "pipe", "fine/x", "absent"]) {
      expect(await run.bytes(`work/${name}`)).toBeUndefined();
    }
    expect(await run.bytes("work")).toBeUndefined();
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

  it.each(["../x", "work/../../x", "/etc/passwd", "work\\..\\..\\x", "work/\0", ""])(
    "are neither put nor read at %j",
    async (path) => {
      const run = await Run.prepare(backend(), "");
      await expect(run.put(path, "x")).rejects.toMatchObject({ code: "invalid_arguments" });
      expect(await run.bytes(path)).toBeUndefined();
    },
  );

  it("are put whole or not at all", async () => {
    const run = await Run.prepare(backend(), "", { files: { "data.txt": "old" } });
    async function* breaking() {
      yield Buffer.from("half");
      throw new Error("the source broke");
    }
    await expect(run.machine.put("work/data.txt", Readable.from(breaking()))).rejects.toThrow(
      "the source broke",
    );
    expect(await run.text("work/data.txt")).toBe("old");
  });
}
