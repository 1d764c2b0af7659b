import type { Subject } from "./contract.js";
import { cellsContract } from "./notebook-contract/cells.js";
import { coreContract } from "./notebook-contract/core.js";
import { hasPip } from "./notebook-contract/index-server.js";
import { hasNotebookTools } from "./notebook-contract/notebooks.js";
import { requirementsContract } from "./notebook-contract/requirements.js";
import { describeWith } from "./tools.js";

/** What every backend must do with notebooks and requirements. The core alone takes three runs. */
export function notebookContract(
  subject: Pick<Subject, "backend">,
  extent: "core" | "all" = "core",
): void {
  describeWith(
    "pip, nbclient, ipykernel and matplotlib",
    hasPip && hasNotebookTools,
    "a notebook",
    () => {
      coreContract(subject);
      if (extent === "all") cellsContract(subject);
    },
  );
  if (extent === "all")
    describeWith("pip", hasPip, "requirements", () => requirementsContract(subject));
}
