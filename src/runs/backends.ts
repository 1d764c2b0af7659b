import { GateError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Backend } from "./backend.js";

/** The backends that this server has. */
export class Backends {
  constructor(
    readonly all: readonly Backend[],
    readonly defaultName: () => Promise<string>,
  ) {}

  named(name: string): Backend {
    const backend = this.all.find((each) => each.name === name);
    if (backend) return backend;
    const names = this.all.map((each) => each.name).join(", ");
    throw new GateError(
      "backend_unavailable",
      `This server has no backend "${oneLine(name, 40)}". Use one of: ${names}.`,
    );
  }

  /** Before any admin is asked. Other hardware is never swapped in, so what is lacking is refused. */
  async checkCanRun(name: string, hardware: readonly string[]): Promise<void> {
    const problem = await this.named(name).problem();
    if (problem)
      throw new GateError("backend_unavailable", `${problem} That is for the admin to mend.`);
    const offered = await this.named(name).hardware();
    const lacking = hardware.find((each) => !offered.includes(each));
    if (lacking === undefined) return;
    throw new GateError(
      "hardware_unavailable",
      `The ${name} backend has no "${oneLine(lacking, 40)}". Use one of: ${offered.join(", ")}.`,
    );
  }
}
