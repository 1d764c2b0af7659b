import { beforeEach } from "vitest";
import { backendContract } from "../contract.js";
import { describeWithRuntimes, setUp, type World } from "./fixture.js";

describeWithRuntimes("the colab backend", (pool) => {
  let world: World;
  beforeEach(async () => void (world = await setUp({ pool })));
  backendContract({ backend: () => world.backend, restarted: () => world.start() });
});
