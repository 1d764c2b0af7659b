import { expect, it } from "vitest";
import type { Subject } from "../contract.js";
import { py, resultOf } from "../run.js";

export function parametersContract({ backend }: Subject): void {
  it("replace the first top-level assignment, in each of its forms", async () => {
    const code = py`
      early = unassigned
      plain = 1 / 0
      plain += 1
      annotated: int
      annotated: int = 1
      left, (middle, right) = 1 / 0, (2, 3)
      first = second = 4
      head, *tail = range(3)
      twice = 1; between = twice; twice = 2
      def local():
          plain = "local"
          return plain
      result = [early, plain, annotated, left, middle, right, first, second, head, tail,
                between, twice, local()]
    `;
    const params = {
      unassigned: { nested: [null, true, "é\n"] },
      plain: 10,
      annotated: 20,
      left: "l",
      right: { r: [1] },
      second: 40,
      tail: ["t"],
      twice: 50,
    };
    const inOrder = [params.unassigned, 11, 20, "l", 2, { r: [1] }, 4, 40, 0, ["t"], 50, 2];
    expect(await resultOf(backend(), code, { params })).toEqual([...inOrder, "local"]);
  });

  it("become floats where the default is one", async () => {
    const code = py`
      rate = 0.1
      low, count = -1e-3, 5
      scale: float = 2
      a = b = 0.5
      steps = [0.1, 0.2]
      flag = 0.5
      result = repr([rate, low, count, scale, a, steps, flag])
    `;
    const params = { rate: 1, low: 2, count: 3, scale: 4, a: 5, steps: [6, 0.5], flag: true };
    expect(await resultOf(backend(), code, { params })).toBe(
      "[1.0, 2.0, 3, 4.0, 5.0, [6.0, 0.5], True]",
    );
  });

  it.each(["fork", "spawn", "forkserver"])("reach children made by %s", async (method) => {
    const code = py`
      import dataclasses, multiprocessing, sys
      factor = 1

      @dataclasses.dataclass
      class Answer:
          value: int
          argv: list

      def work(n):
          return Answer(n * factor + offset, sys.argv)

      if __name__ == "__main__":
          with multiprocessing.get_context("${method}").Pool(1) as pool:
              result = pool.apply(work, [2])
    `;
    const options = { params: { factor: 10, offset: 3 }, args: ["-v"] };
    expect(await resultOf(backend(), code, options)).toEqual({
      value: 23,
      argv: ["main.py", "-v"],
    });
  });
}
