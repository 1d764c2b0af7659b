import { readdirSync, readFileSync } from "node:fs";
import { violations } from "./import-rules.js";

const problems = readdirSync("src", { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) => violations(file.replaceAll("\\", "/"), readFileSync(`src/${file}`, "utf8")));

for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
