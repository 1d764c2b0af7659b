import { Readable } from "node:stream";
import { expect, test } from "vitest";
import type { Machine } from "../../src/runs/backend.js";
import { Harvest } from "../../src/runs/harvest.js";
import { RemoteFolder } from "../../src/runs/remote-folder.js";
import type { Run } from "../../src/runs/run.js";
import type { Exit } from "../../src/runs/run-folder.js";
import { FileBlobs } from "../../src/store/file-blobs.js";
import { scratchFolder } from "../support/scratch.js";

/** A machine whose every file holds "1", and on which those that `isBroken` break off. */
async function harvestWhere(isBroken: (path: string) => boolean) {
  const blobs = await FileBlobs.open(scratchFolder());
  async function* content(path: string) {
    if (isBroken(path)) throw new Error("The connection broke.");
    yield Buffer.from("1");
  }
  const machine = { read: async (path: string) => Readable.from(content(path)) } as Machine;
  const files = ["bad.bin", "model.bin"].map((name) => ({ name, bytes: 1 }));
  const harvest = new Harvest(blobs, "t", { files, warnings: [] } as unknown as Exit, 0);
  return () =>
    harvest.gather(new RemoteFolder(machine, blobs, "t", { id: "run_1" } as Run), async () => {});
}

test("one file that will not come is given up after three tries, and costs no other", async () => {
  const gather = await harvestWhere((path) => path.endsWith("bad.bin"));
  const tries = [await gather(), await gather(), await gather()];
  expect(tries.map(({ failure }) => Boolean(failure))).toEqual([true, true, false]);
  expect(tries[2]?.outputs).toMatchObject({
    result: { bytes: 1 },
    warnings: ["bad.bin could not be fetched."],
  });
});

test("what one try has stored is kept when the next can read nothing", async () => {
  let isGone = false;
  const gather = await harvestWhere((path) => isGone || path.endsWith("bad.bin"));
  const { outputs } = await gather();
  isGone = true;
  expect((await gather()).outputs).toEqual(outputs);
});
