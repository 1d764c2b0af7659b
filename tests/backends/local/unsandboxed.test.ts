import { backendContract } from "../contract.js";
import { runnerContract } from "../contract/runner.js";
import { temporaryGate } from "./fixture.js";
import { localContract } from "./local-contract.js";

const gate = temporaryGate({ sandbox: "off" });
const subject = { backend: () => gate.backend, restarted: gate.create };

backendContract(subject);
runnerContract(subject);
localContract(gate);
