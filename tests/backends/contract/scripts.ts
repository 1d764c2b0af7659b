import { expect, it } from "vitest";
import type { Subject } from "../contract.js";
import { py, resultOf, Run } from "../run.js";

export function scriptsContract({ backend }: Subject): void {
  it("runs as under `python file.py`", async () => {
    const code = py`
      """The docstring."""
      import argparse, dataclasses, inspect, os, pickle, sys
      import neighbour

      @dataclasses.dataclass
      class Point:
          x: int

      def shown(): pass

      if __name__ == "__main__":
          parser = argparse.ArgumentParser()
          parser.add_argument("--size", type=int)
          parser.add_argument("words", nargs="*")
          result = {
              "doc": __doc__,
              "file": os.path.relpath(__file__),
              "path": os.path.relpath(sys.path[0]),
              "program": parser.prog,
              "args": vars(parser.parse_args()),
              "pickled": pickle.loads(pickle.dumps(Point(3))) == Point(3),
              "neighbour": neighbour.NAME,
          }
          os.chdir("/")
          result["source"] = inspect.getsource(shown)
    `;
    const files = { "app/neighbour.py": "NAME = 'next door'" };
    const args = ["--size", "3", "two words", "$HOME", "é"];
    expect(await resultOf(backend(), code, { entry: "app/go.py", files, args })).toEqual({
      doc: "The docstring.",
      file: "app/go.py",
      path: "app",
      program: "go.py",
      args: { size: 3, words: ["two words", "$HOME", "é"] },
      pickled: true,
      neighbour: "next door",
      source: "def shown(): pass\n",
    });
  });

  it("starts with no global of ours", async () => {
    const code = py`result = [name for name in globals() if not name.startswith("__")]`;
    expect(await resultOf(backend(), code)).toEqual([]);
  });

  it("gets its threads and exit handlers finished before the result is read", async () => {
    const code = py`
      import atexit, sys, threading
      result = []
      def late():
          threading.main_thread().join()
          result.append("thread")
      threading.Thread(target=late).start()
      atexit.register(result.append, "atexit")
      sys.exit(0)
    `;
    expect(await resultOf(backend(), code)).toEqual(["thread", "atexit"]);
  });

  it("does not have its result replaced by a forked child's", async () => {
    const code = py`
      import os, sys
      result = "child"
      if os.fork() == 0:
          sys.exit(0)
      os.wait()
      del result
    `;
    expect(await resultOf(backend(), code)).toBeUndefined();
  });

  it("may have files named like standard modules", async () => {
    const names = ["json", "random", "traceback", "linecache", "token", "re", "ast", "signal"];
    const files = Object.fromEntries(names.map((name) => [`${name}.py`, "MINE = True"]));
    const code = py`
      import json, random, token
      n = 0
      result = [json.MINE, random.MINE, {n}]
      raise ValueError("still reported")
    `;
    expect(await Run.toEnd(backend(), code, { files, params: { n: 1 } })).toMatchObject({
      result: [true, true, [1]],
      error: expect.stringMatching(/"main\.py", line 4.*ValueError: still reported$/s),
    });
  });

  it("is read as UTF-8 whatever its cookie says, in children and imports too", async () => {
    // As UTF-7, the comment holds a newline, and what follows it is code.
    const disguise = '# coding: utf-7\nseen = "é"  # +AAo-seen = "smuggled"\n';
    const code = py`
      import multiprocessing, helper
      def look(): return seen
      if __name__ == "__main__":
          with multiprocessing.get_context("spawn").Pool(1) as pool:
              result = [seen, helper.seen, pool.apply(look)]
    `;
    const files = { "helper.py": disguise };
    expect(await resultOf(backend(), disguise + code, { files })).toEqual(["é", "é", "é"]);
  });
}
