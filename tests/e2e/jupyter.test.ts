import { expect, onTestFinished, test } from "vitest";
import { describeWith } from "../backends/tools.js";
import { hasJupyter, JupyterServer } from "../stand-ins/jupyter-server.js";
import { install } from "./install.js";

describeWith("jupyter_server", hasJupyter, "the built server on a Jupyter server", () => {
  test("holds a run for an approval, runs it there and tells its ending", async () => {
    const jupyter = await JupyterServer.start();
    onTestFinished(() => jupyter.stop());
    const { gate, inbox } = await install({
      JUPYTER_URL: jupyter.url,
      JUPYTER_TOKEN: jupyter.token,
    });
    await gate.serve();
    const agent = await gate.agent();
    const run = await agent.submit("import os\nresult = os.getcwd()", { backend: "jupyter" });
    expect(run.status).toBe("awaiting_approval");

    await gate.admin().approve(run);
    expect(await agent.results(run)).toMatchObject({
      status: "completed",
      result: expect.stringContaining(jupyter.root),
    });
    await inbox.waitFor(/Completed/, "cpu on jupyter");
    expect((await gate.run(["doctor"])).stdout).toMatch(/ok +jupyter +Jupyter Server \d/);
  });
});
