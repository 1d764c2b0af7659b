import { z } from "zod";
import { GateError, messageOf } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { oneLine } from "../base/text.js";

const text = z.union([z.string(), z.array(z.string()).transform((lines) => lines.join(""))]);

const notebookSchema = z.object({
  cells: z.array(
    z.object({
      cell_type: z.enum(["code", "markdown", "raw"]),
      source: text.default("").transform((source) => source.replace(/\r\n?/g, "\n")),
      metadata: z.object({ tags: z.array(z.string()).optional() }).default({}),
    }),
  ),
});

export function isNotebook(filename: string): boolean {
  return /\.ipynb$/i.test(filename);
}

/**
 * A notebook with only its cells' sources and tags. So its old outputs count against no limit, saving
 * it again makes no new task, and nothing that an admin is not shown can change how it runs.
 */
export function cleanNotebook(json: string): string {
  const cells = cellsOf(json).map((cell, index) => ({
    ...cell,
    id: `cell-${index + 1}`,
    ...(cell.cell_type === "code" && { execution_count: null, outputs: [] }),
  }));
  const kernelspec = { name: "python3", display_name: "Python 3", language: "python" };
  return JSON.stringify(
    { nbformat: 4, nbformat_minor: 5, metadata: { kernelspec }, cells },
    null,
    1,
  );
}

/** The code cells as one text for a person. It shows no tag, since code could forge a reassuring one. */
export function notebookListing(json: string): string {
  return cellsOf(json)
    .filter(({ cell_type }) => cell_type === "code")
    .map(({ source }) => `# %%\n${source.trimEnd()}\n`)
    .join("\n");
}

function cellsOf(json: string): z.infer<typeof notebookSchema>["cells"] {
  let notebook: unknown;
  try {
    notebook = JSON.parse(json);
  } catch (error) {
    throw notANotebook(`it is not JSON (${oneLine(messageOf(error))})`);
  }
  const { data, error } = notebookSchema.safeParse(notebook);
  if (!data)
    throw notANotebook(`${error.issues[0]?.path.join(".") || "it"} is not as nbformat 4 has it`);
  if (data.cells.length > LIMITS.notebookCells) {
    throw new GateError(
      "limit_exceeded",
      `A notebook can have at most ${LIMITS.notebookCells} cells. Split it.`,
    );
  }
  if (data.cells.some(({ cell_type, source }) => cell_type === "code" && source.trim()))
    return data.cells;
  throw notANotebook("it has no cell with code");
}

function notANotebook(cause: string): GateError {
  return new GateError(
    "invalid_arguments",
    `code is not a notebook that can run: ${cause}. Pass the text of the .ipynb file, or name a script .py.`,
  );
}
