// Lets `npm test` and `npm run demo` work on a fresh clone. Plain JavaScript, because it runs
// before anything is installed.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

/** @param {string} path @returns {number} */
const modifiedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @param {string} command @returns {void} */
function run(command) {
  // A shell, since npm is a .cmd file on Windows.
  const { status } = spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (modifiedAt("node_modules/.package-lock.json") < modifiedAt("package-lock.json")) {
  console.error("Installing dependencies…");
  run("npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error");
}
run("npm run --silent build");
