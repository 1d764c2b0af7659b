"""Compiles one script or cell, magics and all."""

from __future__ import annotations

import ast
import re
import warnings

from colab_gate._cells import cell_magic_index
from colab_gate._magics import Magic, script_expression, translate

MAX_TEXT = 300

_PYTHON_CELL_MAGIC = re.compile(r"\s*%%(time|timeit|capture|prun)\b")
_SHELL_CELL_MAGIC = re.compile(r"\s*%%(bash|sh|shell|script)\b")
_HELP = re.compile(r"^([ \t]*)(?:\?\??[\w.*%]+|[\w.*%]+\?\??)[ \t]*$", re.MULTILINE)
# A cell of one line may leave out the percent sign.
_AUTOMAGIC = re.compile(r"\s*(pip|conda|cd|ls|cat|cp|mv|rm|mkdir|env|run|time|load_ext) +[^\s=].*")


class Piece:
    def __init__(self, source: str, cell: int | None = None) -> None:
        self.source = source
        self.cell = cell
        self.python = source
        self.commands: list[str] = []  # Of its magics, as a shell would get them.
        self.tree = ast.Module([], [])
        with warnings.catch_warnings(record=True) as caught:
            # Not only SyntaxWarning: before 3.12 a bad escape is a DeprecationWarning.
            warnings.simplefilter("always")
            self.error = self._find_error()
        self.warnings = [self.note(w.lineno, str(w.message)[:MAX_TEXT]) for w in caught]

    def note(self, line: int, text: str) -> str:
        return f"cell {self.cell}, line {line}: {text}" if self.cell else f"line {line}: {text}"

    def _find_error(self) -> dict[str, object] | None:
        if "\0" in self.source:  # Python before 3.12 does not say where.
            lines = self.source[: self.source.index("\0")].split("\n")
            return self._problem("source code cannot contain NUL", len(lines), len(lines[-1]) + 1)
        try:
            try:
                self._compile()
            except SyntaxError:
                self.python = self._cell_as_python() if self.cell else self._script_as_python()
                self._compile()
        except SyntaxError as error:
            return self._problem(error.msg, error.lineno or 1, self._column_of(error))
        except (MemoryError, RecursionError):
            return self._problem("the code is nested too deeply to compile")
        except (OverflowError, ValueError) as error:
            return self._problem(str(error))
        return None

    def _compile(self) -> None:
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if self.cell else 0
        # Under a real name, Python would look for the offending line in a file of that name.
        compile(self.python, "<script>", "exec", flags, dont_inherit=True)
        try:
            self.tree = ast.parse(self.python)
        except (MemoryError, RecursionError):
            pass  # It compiles, so it can run.

    def _script_as_python(self) -> str:
        def expression_for(magic: Magic) -> str:
            self._record(magic)
            return script_expression(magic)

        return translate(self.source.replace("\r\n", "\n"), expression_for)

    def _cell_as_python(self) -> str:
        lines = self.source.split("\n")
        if (index := cell_magic_index(lines)) is not None:
            if _SHELL_CELL_MAGIC.match(lines[index]):
                self.commands += self.source.replace("\\\n", " ").split("\n")
            if not _PYTHON_CELL_MAGIC.match(lines[index]):
                return ""
            lines[index] = ""
        elif _AUTOMAGIC.fullmatch(self.source.rstrip()):
            self.commands.append(self.source)
            return ""
        # IPython takes the first line's indentation off every line.
        first = next((line for line in lines if line.strip()), "")
        indent = first[: len(first) - len(first.lstrip())]
        source = "\n".join(line.removeprefix(indent) for line in lines)
        return translate(_HELP.sub(r"\1pass", source), self._record)

    def _record(self, magic: Magic) -> str:
        self.commands.append(f"{magic.name.lstrip('!%')} {magic.rest}")
        return "None"

    def _column_of(self, error: SyntaxError) -> int:
        if error.text is not None or not error.lineno or not error.offset:
            return error.offset or 1
        # Errors found after parsing come without their text, and count bytes, not characters.
        before = self.python.split("\n")[error.lineno - 1].encode()[: error.offset - 1]
        return len(before.decode(errors="ignore")) + 1

    def _problem(self, message: str, line: int = 1, column: int = 1) -> dict[str, object]:
        lines = self.source.split("\n")
        line = min(max(line, 1), len(lines))
        text = lines[line - 1]
        return {
            "message": message[:MAX_TEXT],
            **({"cell": self.cell} if self.cell else {}),
            "line": line,
            "column": min(max(column, 1), len(text) + 1),
            "text": text[:MAX_TEXT],
        }
