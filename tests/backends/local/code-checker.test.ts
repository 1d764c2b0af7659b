import { existsSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { pythonCodeChecker } from "../../../src/backends/local/code-checker.js";
import { locatePython } from "../../../src/backends/local/python.js";
import { notebookOf } from "../notebook-contract/notebooks.js";
import { python, temporaryGate } from "./fixture.js";

const { root } = temporaryGate();
const check = pythonCodeChecker(python);

it("passes good code without running it, whatever its cookie says", async () => {
  const trace = path.join(root, "ran");
  const code = `# coding: no-such-codec\nopen(${JSON.stringify(trace)}, "w")  # é\n`;
  expect(await check("good.py", code)).toEqual({
    warnings: [],
    parameters: [],
    imports: [],
    installs: [],
  });
  expect(existsSync(trace)).toBe(false);
});

it.each([
  ["bad syntax", "x = 1\ny = 2 $ 3\n", { line: 2, column: 7, text: "y = 2 $ 3" }],
  ["bad syntax after wide characters", "y = 'éé' $ 3\n", { line: 1, column: 10 }],
  ["a stray return", "\né = 1; return é\n", { line: 2, column: 8, message: /outside function/ }],
  ["a NUL", "x = 1\nab\0", { line: 2, column: 3, message: /NUL/ }],
  ["a missing block", "if x:\n", { line: 1, message: /indented block|EOF/ }],
  ["absurd brackets", "[".repeat(100_000), { line: 1, message: /nested/ }],
  ["an absurd chain", `x = ${"-".repeat(200_000)}1`, { line: 1, message: /nested/ }],
  ["an absurd sum", `x = ${"a+".repeat(200_000)}1`, { line: 1, message: /nested/ }],
])("finds %s", async (_, code, expected) => {
  const { error } = await check("bad.py", code);
  const message = expect.stringMatching("message" in expected ? expected.message : /syntax/);
  expect(error).toMatchObject({ ...expected, message });
  expect(error?.text.length).toBeLessThanOrEqual(300);
});

it("passes on the compiler's warnings, but not without end", async () => {
  const { error, warnings } = await check("odd.py", `p = "\\d"\n${"p is 1\n".repeat(100)}`);
  expect(error).toBeUndefined();
  expect(warnings).toHaveLength(20);
  expect(warnings[0]).toMatch(/^odd\.py, line 1: .*invalid escape/);
  expect(warnings[1]).toMatch(/^odd\.py, line 2: "is" with/);
});

it("says that nothing was checked when there is no Python", async () => {
  const blind = pythonCodeChecker(locatePython(path.join(root, "absent"), {}));
  expect(await blind("any.py", "x = (")).toEqual({
    warnings: [expect.stringMatching(/any\.py was not checked.*COLAB_GATE_PYTHON/)],
  });
});

it("tells what a script with magics needs", async () => {
  const code = `import os, numpy.linalg, colab_gate
!pip install -q tqdm==4.0 "jax[cpu]>=0.4" -r more.txt && echo done
try: import optional
except ImportError: pass
from google.colab import drive as d
d.mount("/content/drive")
userdata = {}
userdata.get("mine")
`;
  expect(await check("a.py", code)).toMatchObject({
    imports: ["google", "numpy"],
    installs: ["jax", "tqdm"],
    warnings: [expect.stringMatching(/^a\.py, line 6: drive\.mount\(\).*`files`/)],
  });
  const { error } = await check("a.py", "x = 1\n%load_ext y");
  expect(error).toMatchObject({ line: 2, message: expect.stringContaining("notebook") });
});

it("reads a notebook, in which magics are no error", async () => {
  const notebook = notebookOf(
    "#@title Set up\n%%capture\n%pip install einops\nimport torch\nsize = 1 #@param",
    { code: "epochs = 1", tag: "parameters" },
    "%%bash\npip install rich\nif true; then :; fi",
    "pip install six",
    "torch.nn?\n%load_ext x\nfixed = 2\nprint(free, fixed, torch)\n!echo {flag}",
    "from google.colab import auth, userdata\nauth.authenticate_user()\nuserdata.get('k')",
  );
  expect(await check("n.ipynb", notebook)).toEqual({
    parameters: ["epochs", "flag", "free", "size"],
    imports: ["google", "torch"],
    installs: ["einops", "rich", "six"],
    warnings: [
      expect.stringMatching(/cell 6, line 2: auth\.authenticate_user/),
      expect.stringMatching(/cell 6, line 3: userdata\.get/),
    ],
  });
});

it("names the cell of a syntax error", async () => {
  const notebook = notebookOf({ markdown: "a $ b" }, "await thing()", "!ls\ny = 2 $ 3");
  const { error } = await check("n.ipynb", notebook);
  expect(error).toMatchObject({ cell: 3, line: 2, column: 7, text: "y = 2 $ 3" });
});
