import { expect, it } from "vitest";
import type { Subject } from "../contract.js";
import { py, resultOf, Run } from "../run.js";

const PRELUDE = py`
  import collections, dataclasses, datetime, decimal, enum, pathlib
  @dataclasses.dataclass
  class Point:
      x: object
  class Opaque:
      def __repr__(self): return "an opaque thing"
  class Hostile:
      def __repr__(self): raise OSError
  class Table:
      def to_dict(self): return {"column": {0: float("nan")}}
  class BrokenTable(Opaque):
      def to_dict(self): raise ValueError
  class Level(enum.IntEnum):
      HIGH = 2
  loop = [1]
  loop.append(loop)
  shared = [1]
`;

const CONVERSIONS: Record<string, unknown> = {
  "[None, True, 1.5, -3, Level.HIGH]": [null, true, 1.5, -3, 2],
  '[float("nan"), float("inf"), -float("inf")]': ["NaN", "Infinity", "-Infinity"],
  "[2**53, 2**53 + 1, -(2**64)]": [2 ** 53, "9007199254740993", "-18446744073709551616"],
  "10**5000": `1${"0".repeat(5000)}`,
  '"é😀\\"\\\\\\n\\x01"': 'é😀"\\\n\x01',
  '"lone \\ud800"': "lone \\ud800",
  'b"text \\xff"': "text \\xff",
  '[(1, 2), {3, 1, 2}, {1, "a"}, collections.deque([1])]': [[1, 2], [1, 2, 3], ["a", 1], [1]],
  'collections.namedtuple("Pair", "a b")(1, 2)': { a: 1, b: 2 },
  'collections.Counter("aab")': { a: 2, b: 1 },
  '{1: "a", "1": "b", None: "c", (1, 2): "d"}': { "1 (2)": "a", 1: "b", null: "c", "(1, 2)": "d" },
  "Point(Point({2}))": { x: { x: [2] } },
  "datetime.datetime(2030, 1, 2, 3, 4)": "2030-01-02T03:04:00",
  "datetime.timedelta(hours=1)": "1:00:00",
  '[decimal.Decimal("0.10"), pathlib.PurePosixPath("a/b"), 1j]': ["0.10", "a/b", "1j"],
  "[loop, shared, shared]": [[1, "<circular reference>"], [1], [1]],
  "[Table(), BrokenTable()]": [{ column: { 0: "NaN" } }, "an opaque thing"],
  "[Opaque(), Point]": ["an opaque thing", "<class '__main__.Point'>"],
  "Hostile()": "<Hostile: repr() raised OSError>",
};

export function resultsContract({ backend }: Subject): void {
  it("is readable JSON whatever it holds", async () => {
    const expressions = Object.keys(CONVERSIONS);
    const values = await resultOf(backend(), `${PRELUDE}result = [${expressions.join(",\n")}]`);
    expect(Object.fromEntries(expressions.map((text, i) => [text, values[i]]))).toEqual(
      CONVERSIONS,
    );
  });

  it("is null for None, and absent when there is none", async () => {
    expect(await resultOf(backend(), "result = None")).toBeNull();
    expect(await resultOf(backend(), "")).toBeUndefined();
  });

  it("is cut off at a depth that any parser can take", async () => {
    const code = "result = []\nfor _ in range(5000): result = [result]";
    expect(JSON.stringify(await resultOf(backend(), code))).toBe(
      `${"[".repeat(64)}"<nested too deeply>"${"]".repeat(64)}`,
    );
  });

  it("may fill its limit to the byte", async () => {
    const limits = { result_bytes: 1000 };
    expect(await resultOf(backend(), 'result = "é" * 499', { limits })).toHaveLength(499);
  });

  it.each([
    ["one byte too large", 'result = "é" * 499 + "x"'],
    ["astronomically large", "result = [0]\nfor _ in range(60): result = [result, result]"],
  ])("gives way to a warning when it is %s", async (_, code) => {
    expect(await Run.toEnd(backend(), code, { limits: { result_bytes: 1000 } })).toMatchObject({
      outcome: "completed",
      result: undefined,
      warnings: [expect.stringMatching(/larger than 1000 bytes.*Write it to a file/)],
    });
  });
}
