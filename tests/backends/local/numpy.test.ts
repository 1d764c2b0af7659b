import { expect, it } from "vitest";
import { py, resultOf, Run } from "../run.js";
import { describeWith, succeeds } from "../tools.js";
import { python, temporaryGate } from "./fixture.js";

const { backend } = temporaryGate({ sandbox: "auto" });
const hasNumpy = succeeds((await python()).executable, "-c", "import numpy");

describeWith("numpy", hasNumpy, "a result from numpy", () => {
  it("comes back as plain values", async () => {
    const code = py`
      import numpy as np
      result = {
          "scalars": [np.int8(1), np.float32(0.5), np.float64("nan"), np.bool_(True), np.str_("a")],
          "wide": [np.uint64(2**63), np.array(7)],
          "matrix": np.array([[1, np.inf], [3, 4]]),
          "dates": np.array(["2030-01-02"], dtype="datetime64[ns]"),
          np.int64(5): np.ma.array([1, 2], mask=[False, True]),
      }
    `;
    expect(await resultOf(backend, code)).toEqual({
      scalars: [1, 0.5, "NaN", true, "a"],
      wide: ["9223372036854775808", 7],
      matrix: [
        [1, "Infinity"],
        [3, 4],
      ],
      dates: ["2030-01-02T00:00:00.000000000"],
      5: [1, null],
    });
  });

  it("is refused by its size, before it is turned into a list", async () => {
    const code = "import numpy as np\nresult = np.broadcast_to(0.5, (10**6, 10**6))";
    expect(await Run.toEnd(backend, code)).toMatchObject({
      outcome: "completed",
      warnings: [expect.stringContaining("Write it to a file")],
    });
  });
});
