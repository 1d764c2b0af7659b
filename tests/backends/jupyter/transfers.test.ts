import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, it } from "vitest";
import type { JupyterMachineOptions } from "../../../src/backends/jupyter/machine.js";
import { MIB } from "../run.js";
import { describeWithJupyter, proxiedMachine } from "./fixture.js";

const BYTES = randomBytes(3 * MIB + 5);

describeWithJupyter("a large file on a Jupyter machine", (server) => {
  async function withFile(options?: Partial<JupyterMachineOptions>) {
    const made = await proxiedMachine(server(), options);
    await made.machine.open();
    writeFileSync(join(made.folder, "work/large"), BYTES);
    return made;
  }

  it.each([
    ["honours", false],
    ["ignores", true],
  ])(
    "comes from an offset, past a break and a stall, from a server that %s Range",
    async (_, ignoresRange) => {
      const { proxy, run } = await withFile({ timing: { silence: 1000, longestPause: 10 } });
      proxy.ignoresRange = ignoresRange;
      const faults = ["break", "stall"];
      proxy.interfere = (request, reply, out) => {
        const fault = request.url!.startsWith("/files/") && faults.shift();
        if (!fault) return false;
        reply.once("data", (chunk) => {
          reply.pause();
          out
            .writeHead(reply.statusCode!, reply.headers)
            .write(chunk, () => fault === "break" && out.destroy());
        });
        return true;
      };
      expect((await run.bytes("work/large", 1001))?.equals(BYTES.subarray(1001))).toBe(true);
      expect(faults).toEqual([]);
    },
  );

  it("is not taken for missing when the token has expired or the machine is down", async () => {
    const { machine, proxy, run } = await withFile({ timing: { longestPause: 10 } });
    proxy.expireToken();
    expect((await run.bytes("work/large"))?.equals(BYTES)).toBe(true);
    proxy.expireToken();
    expect(await machine.exists()).toBe(true);
    proxy.isDown = true;
    await expect(run.bytes("work/large")).rejects.toThrow("503");
  });

  it("is put in chunks, none of them twice when replies are lost and the token expires", async () => {
    const { machine, proxy, folder } = await withFile();
    let puts = 0;
    proxy.interfere = (request, _reply, out) => {
      if (request.method !== "PUT" || ++puts === 2) return false;
      proxy.expireToken();
      out.destroy();
      return true;
    };
    await machine.put("work/copy", Readable.from([BYTES]));
    expect(readFileSync(join(folder, "work/copy")).equals(BYTES)).toBe(true);
    expect(readdirSync(folder).filter((name) => name.endsWith(".draft"))).toEqual([]);
  });

  it("is read with flat memory", async () => {
    const { machine, folder } = await withFile();
    truncateSync(join(folder, "work/large"), 1024 * MIB);
    const before = process.memoryUsage.rss();
    let [size, peak] = [0, before];
    for await (const chunk of (await machine.read("work/large"))!) {
      size += chunk.length;
      peak = Math.max(peak, process.memoryUsage.rss());
    }
    expect(size).toBe(1024 * MIB);
    // The proxy is in this process too.
    expect(peak - before).toBeLessThan(150 * MIB);
  });

  it("does not run into Jupyter's limit on output when it is read piece by piece", async () => {
    const { proxy, run } = await withFile();
    for (let count = 0; count < 50; count++) {
      expect(await run.bytes("work/large", BYTES.length - MIB / 4)).toHaveLength(MIB / 4);
    }
    expect(proxy.requests.filter((line) => line.includes("/channels"))).toHaveLength(1);
  });
});
