import { backendContract } from "../contract.js";
import { temporaryGate } from "./fixture.js";
import { localContract } from "./local-contract.js";

const gate = temporaryGate({ sandbox: "off" });

backendContract({ backend: () => gate.backend, restarted: gate.create });
localContract(gate);
