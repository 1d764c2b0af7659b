"""Which of the code's globals a parameter has an effect on."""

from __future__ import annotations

import ast
import builtins
import re
import symtable

from colab_gate._cells import FORM_FIELD

from .syntax import Piece

_BY_NAME = {"globals", "vars", "locals", "eval", "exec", "NameError"}
_IN_COMMAND = re.compile(r"(?:\{|\$)([^\W\d]\w*)")
_PROVIDED = {*dir(builtins), "display", "get_ipython"}


def settable_in_script(script: Piece) -> set[str] | None:
    """None when the script can reach its globals in ways that do not show."""
    free = _free_names([script])
    return None if free is None else _assigned_at_top(script.tree) | free


def settable_in_notebook(cells: list[Piece], injected_after: int) -> set[str] | None:
    free = _free_names([cell for cell in cells if (cell.cell or 0) > injected_after])
    if free is None:
        return None
    for cell in cells:
        if (cell.cell or 0) <= injected_after:
            table = symtable.symtable(cell.python, "<script>", "exec")
            free -= {s.get_name() for s in table.get_symbols() if s.is_imported()}
        if cell.cell == injected_after:
            free |= _assigned_at_top(cell.tree)
    return free | {field[2] for cell in cells for field in FORM_FIELD.finditer(cell.source)}


def _free_names(pieces: list[Piece]) -> set[str] | None:
    """What is read but never bound. A global that is bound overwrites its parameter."""
    read: set[str] = set()
    bound: set[str] = set()
    for piece in pieces:
        module = symtable.symtable(piece.python, "<script>", "exec")
        read |= _globals_read(module) | set(_IN_COMMAND.findall(" ".join(piece.commands)))
        bound |= {s.get_name() for s in module.get_symbols() if s.is_assigned() or s.is_imported()}
    return None if read & _BY_NAME else read - bound - _PROVIDED


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    is_module = table.get_type() == "module"
    symbols = [s for s in table.get_symbols() if is_module or s.is_global()]
    own = {symbol.get_name() for symbol in symbols if symbol.is_referenced()}
    return own.union(*map(_globals_read, table.get_children()))


def _assigned_at_top(tree: ast.Module) -> set[str]:
    targets: list[ast.expr] = []
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            targets += statement.targets
        elif isinstance(statement, ast.AnnAssign):
            targets.append(statement.target)
    nodes = (node for target in targets for node in ast.walk(target))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
