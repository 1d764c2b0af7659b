"""What the checker and the runner both know of a notebook's cells."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The groups are all before the value, the name, the value, and the comment.
FORM_FIELD = re.compile(
    r"^([ \t]*([^\W\d]\w*)[ \t]*(?::[^=\n#]+)?=(?!=)[ \t]*)"
    r"""((?:"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'|[^#"'\n])+)(#[ \t]*@param\b.*)$""",
    re.MULTILINE,
)


def source_of(cell: dict[str, Any]) -> str:
    source = cell.get("source") or ""
    text = "".join(map(str, source)) if isinstance(source, list) else str(source)
    return text.replace("\r\n", "\n")


def tags_of(cell: dict[str, Any]) -> list[str]:
    metadata = cell.get("metadata")
    tags = metadata.get("tags") if isinstance(metadata, dict) else None
    return [tag for tag in tags if isinstance(tag, str)] if isinstance(tags, list) else []


def is_code(cell: object) -> bool:
    """Whether it is run. What papermill injected for an earlier run is not."""
    return (
        isinstance(cell, dict)
        and cell.get("cell_type") == "code"
        and not {"skip-execution", "injected-parameters"} & set(tags_of(cell))
    )


def injection_index(cells: list[Any]) -> int:
    """Where the parameters go: after the first cell tagged `parameters`, or else first."""
    tagged = (i for i, cell in enumerate(cells) if is_code(cell) and "parameters" in tags_of(cell))
    return next(tagged, -1) + 1


def cell_magic_index(lines: list[str]) -> int | None:
    """The line of a `%%` magic. Colab lets comments, such as a form's title, come before it."""
    for index, line in enumerate(lines):
        if line.strip() and not line.lstrip().startswith("#"):
            return index if line.lstrip().startswith("%%") else None
    return None
