"""Compiles the script on standard input without running it, and prints what is wrong as JSON."""

from __future__ import annotations

import json
import os
import sys
import warnings

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

from settable import settable_names

MAX_WARNINGS = 20
MAX_TEXT = 300


def problem(source: str, message: str, line: int = 1, column: int = 1) -> dict[str, object]:
    lines = source.split("\n")
    line = min(max(line, 1), len(lines))
    text = lines[line - 1]
    column = min(max(column, 1), len(text) + 1)
    return {"message": message[:MAX_TEXT], "line": line, "column": column, "text": text[:MAX_TEXT]}


def column_of(error: SyntaxError, source: str) -> int:
    if error.text is not None or not error.lineno or not error.offset:
        return error.offset or 1
    # Errors found after parsing come without their text, and count bytes rather than characters.
    before = source.split("\n")[error.lineno - 1].encode()[: error.offset - 1]
    return len(before.decode(errors="ignore")) + 1


def find_error(source: str) -> dict[str, object] | None:
    if "\0" in source:  # Python before 3.12 does not say where.
        lines = source[: source.index("\0")].split("\n")
        return problem(source, "source code cannot contain NUL", len(lines), len(lines[-1]) + 1)
    try:
        # Under a real name, Python would look for the offending line in a file of that name.
        compile(source, "<script>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return problem(source, error.msg, error.lineno or 1, column_of(error, source))
    except (MemoryError, RecursionError):
        return problem(source, "the code is nested too deeply to compile")
    except (OverflowError, ValueError) as error:
        return problem(source, str(error))
    return None


def check(source: str) -> dict[str, object]:
    with warnings.catch_warnings(record=True) as caught:
        # Not only SyntaxWarning: before 3.12 a bad escape is a DeprecationWarning.
        warnings.simplefilter("always")
        error = find_error(source)
    notes = list(dict.fromkeys(f"line {w.lineno}: {str(w.message)[:MAX_TEXT]}" for w in caught))
    if error:
        return {"warnings": notes[:MAX_WARNINGS], "error": error}
    try:
        names = settable_names(source)
    except (MemoryError, RecursionError):
        names = None
    return {"warnings": notes[:MAX_WARNINGS], **({} if names is None else {"parameters": names})}


if __name__ == "__main__":
    print(json.dumps(check(sys.stdin.buffer.read().decode())))
