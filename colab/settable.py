"""Which of a script's globals a parameter has an effect on."""

from __future__ import annotations

import ast
import builtins
import symtable

MAX_NAMES = 300
_BY_NAME = {"globals", "vars", "locals", "eval", "exec"}


def settable_names(source: str) -> list[str] | None:
    """None when the script can reach its globals in ways that do not show."""
    tree = ast.parse(source)
    module = symtable.symtable(source, "<script>", "exec")
    read = _globals_read(module)
    if read & {*_BY_NAME, "NameError"}:
        return None
    # A global that is bound anywhere but by a top-level assignment overwrites its parameter.
    bound = {s.get_name() for s in module.get_symbols() if s.is_assigned() or s.is_imported()}
    names = _assigned_at_top(tree) | (read - bound - set(dir(builtins)))
    return sorted(names) if len(names) <= MAX_NAMES else None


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
