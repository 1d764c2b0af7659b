"""Turns Colab's `!` and `%` lines into Python, and moves no line in doing so."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_SHELL = '__import__("colab_gate._shell")._shell'
_TARGET = r"[\w.]+(?:\[[^\]\n]*\])?"
_MAGIC = re.compile(
    rf"([ \t]*)((?:{_TARGET}(?:[ \t]*,[ \t]*{_TARGET})*)[ \t]*=[ \t]*)?"
    r"(!(?!=)|%%?[A-Za-z_]\w*)((?:\\\n|[^\n])*)"
)
_TIME = re.compile(r"([ \t]*)%time[ \t]+(?=[^\s!%#])")
_TOKEN = re.compile(
    r"""
      \"\"\"(?:\\.|[^\\])*?(?:\"\"\"|\\?\Z) | '''(?:\\.|[^\\])*?(?:'''|\\?\Z)
    | "(?:\\.|[^\\"\n])*"? | '(?:\\.|[^\\'\n])*'?
    | \#[^\n]* | \\\n | [][(){}\n]
    """,
    re.DOTALL | re.VERBOSE,
)


class Magic:
    def __init__(self, name: str, rest: str, is_assigned: bool, line: int) -> None:
        self.name = name  # "!", or with its percent signs.
        self.rest = rest.replace("\\\n", " ").strip()
        self.is_assigned = is_assigned
        self.line = line


def translate(source: str, expression_for: Callable[[Magic], str]) -> str:
    """Looks only at where a statement begins, so strings and continued lines stay as they are."""
    parts = []
    position, line = 0, 1
    while position < len(source):
        if timed := _TIME.match(source, position):
            end = _end_of_statement(source, timed.end())
            parts.append(f"{timed[1]}with {_SHELL}.Timer(): {source[timed.end() : end]}")
        elif found := _MAGIC.match(source, position):
            indent, target, name, rest = found.groups("")
            expression = expression_for(Magic(name, rest, bool(target), line))
            end = found.end() + 1
            parts.append(indent + target + expression + "\n" * source.count("\n", position, end))
        else:
            end = _end_of_statement(source, position)
            parts.append(source[position:end])
        line += source.count("\n", position, end)
        position = end
    return "".join(parts)


def script_expression(magic: Magic) -> str:
    if magic.name == "!":
        return f"{_SHELL}.{'output_of' if magic.is_assigned else 'system'}({magic.rest!r})"
    if magic.name in ("%pip", "%cd", "%env"):
        return f"{_SHELL}.{magic.name[1:]}({magic.rest!r})"
    if magic.name == "%matplotlib":
        return "None"
    if magic.name == "%time" and magic.rest.startswith("!") and not magic.is_assigned:
        return f"with {_SHELL}.Timer(): {_SHELL}.system({magic.rest[1:]!r})"
    raise SyntaxError(
        f"{magic.name} cannot be used like this in a script, which knows only !command, %pip, %cd, "
        "%env, %matplotlib and %time before a statement. Upload a notebook (.ipynb) for the rest",
        (None, magic.line, 1, f"{magic.name} {magic.rest}"),
    )


def _end_of_statement(source: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(source, start):
        text = token[0]
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if text == "\n" and depth <= 0:
            return token.end()
    return len(source)
