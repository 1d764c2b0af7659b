import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newToken } from "../../src/base/ids.js";
import { redactor } from "../../src/base/redact.js";
import { openLog } from "../../src/server/log.js";
import { filesUnder, scratchFolder } from "../support/scratch.js";

test("a log line is JSON, with no secret and no token in it", async () => {
  const folder = scratchFolder();
  const { log, close } = openLog(folder, redactor(['pass"word']));
  log.warn({ err: new Error(`535 pass"word at /r/${newToken()}`) }, "It failed.");
  await close();
  const line = readFileSync(join(folder, "server.log"), "utf8");
  expect(JSON.parse(line)).toMatchObject({
    level: "warn",
    err: { message: "535 [secret] at /r/[secret]" },
  });
  expect(line).not.toMatch(/word|cg_/);
});

test("the log stays bounded on disk", async () => {
  const folder = scratchFolder();
  const { log, close } = openLog(folder, redactor([]));
  for (let n = 0; n < 600; n++) log.info("x".repeat(50_000));
  await close();
  const sizes = filesUnder(folder).map((file) => statSync(file).size);
  expect(sizes).toHaveLength(4);
  expect(Math.max(...sizes)).toBeLessThan(5.1 * 1024 * 1024);
});
