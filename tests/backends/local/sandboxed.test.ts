import { expect, it } from "vitest";
import { backendContract } from "../contract.js";
import { runnerContract } from "../contract/runner.js";
import { describeWithBubblewrap, temporaryGate } from "./fixture.js";
import { localContract } from "./local-contract.js";

const gate = temporaryGate({ sandbox: "auto" });
const subject = { backend: () => gate.backend, restarted: gate.create };

describeWithBubblewrap("in the sandbox", () => {
  it("the backend says that it is", async () => {
    expect(await gate.backend.isSandboxed()).toBe(true);
    expect(await gate.backend.describe()).toContain("in a sandbox");
  });

  backendContract(subject);
  runnerContract(subject);
  localContract(gate);
});
