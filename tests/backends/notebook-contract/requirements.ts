import { expect, it } from "vitest";
import type { Subject } from "../contract.js";
import { resultOf, Run } from "../run.js";
import { serveWheels } from "./index-server.js";

export function requirementsContract({ backend }: Pick<Subject, "backend">): void {
  it("survive a killed install and a race, and are then cached, commands included", async () => {
    // The page has no pip, so the install passes only by finding the base Python's.
    const { name, options, state } = await serveWheels({ needs: ["pip"] });
    const job = { requirements: [...options, name] };
    const code = `import subprocess, ${name}\nresult = subprocess.getoutput("${name}")`;

    state.isHanging = true;
    const killed = await Run.start(backend(), code, job);
    await expect.poll(() => state.requests).toBe(2);
    await killed.machine.stop();
    expect(await killed.ended()).toMatchObject({
      outcome: "cancelled",
      error: expect.stringContaining("still installing the requirements"),
    });

    state.isHanging = false;
    const both = await Promise.all([1, 2].map(() => Run.toEnd(backend(), code, job)));
    expect(both.map(({ result }) => result)).toEqual(["command of 1.0", "command of 1.0"]);
    expect(both.map(({ stderr }) => stderr).join("")).toContain(`Successfully installed ${name}`);

    state.requests = 0;
    expect(await resultOf(backend(), code, job)).toBe("command of 1.0");
    expect(state.requests).toBe(0);
    const { error } = await Run.toEnd(backend(), code);
    expect(error).toContain(`No module named '${name}'`);
  });

  it("never meet a shell, and their failure is named", async () => {
    const requirements = ["--no-index", "absent && touch ran"];
    const end = await Run.toEnd(backend(), "print('code')", { requirements });
    expect(end).toMatchObject({ outcome: "failed", stdout: "", files: [] });
    expect(end.error).toMatch(/^Could not install the requirements.*absent && touch ran/s);
  });

  it("cannot choose where they are installed", async () => {
    const end = await Run.toEnd(backend(), "", { requirements: ["--no-index", "--target=here"] });
    expect(end.error).toContain("'--target=here' cannot be a requirement");
  });

  it("give way to the code's own pip, for that run alone", async () => {
    const { name, options, add } = await serveWheels();
    add("2.0");
    const job = { requirements: [...options, `${name}==1.0`] };
    const read = `import ${name}\nresult = ${name}.version`;
    const upgrade = `!pip install -q ${options.join(" ")} ${name}==2.0\n${read}`;
    expect(await resultOf(backend(), upgrade, job)).toBe("2.0");
    expect(await resultOf(backend(), read, job)).toBe("1.0");
  });
}
