// `npm run bench` runs both parts; `npm run bench -- baseline` or `-- history` runs one.
import { cpus } from "node:os";
import { againstBareServer } from "./baseline.js";
import { againstShortHistory } from "./history.js";
import { cleanUp } from "./servers.js";

const PARTS = {
  baseline: {
    title: "Against a bare fastmcp echo tool on the same listener",
    run: againstBareServer,
  },
  history: { title: "With 100,000 finished runs, against 100", run: againstShortHistory },
};

const chosen = process.argv.slice(2);
console.log(
  `Node ${process.version}, ${process.platform}, ${cpus().length} × ${cpus()[0]?.model}. Medians.`,
);
try {
  for (const [name, { title, run }] of Object.entries(PARTS)) {
    if (chosen.length > 0 && !chosen.includes(name)) continue;
    console.log(`\n${title}`);
    await run();
  }
} finally {
  await cleanUp();
}
process.exit();
