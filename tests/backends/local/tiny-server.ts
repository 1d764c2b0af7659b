// A process that a test can kill or confine: it sees one run through and prints its exit.json.
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { LocalBackend } from "../../../src/backends/local/backend.js";
import { locatePython } from "../../../src/backends/local/python.js";
import { FOLDER } from "../../../src/runs/run-folder.js";

const [folder = "", python, code = "", job = ""] = process.argv.slice(2);
const backend = new LocalBackend({
  folder,
  packages: `${folder}-packages`,
  python: locatePython(python, process.env),
  hardware: ["cpu"],
  memoryBytes: 2 ** 31,
  sandbox: "off",
  hiddenPaths: [],
  environment: process.env,
});
const order = { tenant: "default", id: "run_tiny", hardware: ["cpu"], giveBackAt: Infinity };
const machine = await backend.acquire(order);
await machine.put("work/main.py", Readable.from([code]));
await machine.put(FOLDER.job, Readable.from([job]));
await machine.start();
while (await machine.isRunning()) await machine.nextChange(AbortSignal.timeout(100));
console.log(await text((await machine.read(FOLDER.exit))!));
await backend.release(order);
