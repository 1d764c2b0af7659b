import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { expect, it } from "vitest";
import type { Subject } from "../contract.js";
import { MIB, py, Run } from "../run.js";

const OUTSIDE = ["../x", "work/../../x", "/etc/passwd", "work\\..\\..\\x", "work/\0", ""];

export function transfersContract({ backend }: Subject): void {
  it("go both ways byte for byte, whatever their name and size", async () => {
    const code = py`
      import shutil
      shutil.copytree("in", "out")
    `;
    const files = {
      empty: Buffer.alloc(0),
      "deep/er/é 100%25 #1?.txt": randomBytes(100),
      "large é 100%25 #1?.ipynb": randomBytes(2 * MIB),
      ".hidden/.small": randomBytes(100),
      ".hidden/.large.gz": randomBytes(2 * MIB + 1),
      middling: randomBytes(MIB / 2),
    };
    const run = await Run.prepare(backend(), code);
    for (const [name, bytes] of Object.entries(files)) {
      await run.machine.put(`work/in/${name}`, Readable.from([bytes]));
    }
    await run.machine.start();
    expect((await run.ended()).files).toHaveLength(Object.keys(files).length);

    for (const [name, bytes] of Object.entries(files)) {
      for (const offset of [0, 7, bytes.length, bytes.length + 1]) {
        const fetched = await run.bytes(`work/out/${name}`, offset);
        expect(fetched?.equals(bytes.subarray(offset)), `${name} from ${offset}`).toBe(true);
      }
    }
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

  it("are put whole or not at all, and never outside the folder", async () => {
    const run = await Run.prepare(backend(), "", { files: { "data.txt": "old" } });
    async function* breakingAfter(bytes: number) {
      yield Buffer.alloc(bytes);
      throw new Error("the source broke");
    }
    for (const bytes of [4, 3 * MIB]) {
      const put = run.machine.put("work/data.txt", Readable.from(breakingAfter(bytes)));
      await expect(put).rejects.toThrow("the source broke");
      expect(await run.text("work/data.txt")).toBe("old");
    }
    for (const path of OUTSIDE) {
      await expect(run.put(path, "x")).rejects.toMatchObject({ code: "invalid_arguments" });
      expect(await run.bytes(path)).toBeUndefined();
    }
  });
}
