"""Puts parameters in place of a script's defaults, in its syntax tree, so that no line moves."""

from __future__ import annotations

import _ast as ast  # The node classes, without the imports that `ast` brings.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any


def compile_with(params: dict[str, Any], source: str, filename: str) -> CodeType:
    module: Any = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    unused = dict(params)
    module.body = [new for statement in module.body for new in _rewrite(statement, unused)]
    code: CodeType = compile(module, filename, "exec", dont_inherit=True)
    return code


def _rewrite(statement: ast.stmt, unused: dict[str, Any]) -> Iterator[ast.stmt]:
    """Yields what takes the statement's place, and removes from `unused` what it has used."""
    yield statement
    if isinstance(statement, ast.AnnAssign) and statement.value is not None:
        name = statement.target
        if isinstance(name, ast.Name) and name.id in unused:
            is_float = isinstance(statement.annotation, ast.Name) and (
                statement.annotation.id == "float"
            )
            statement.value = literal_for(unused.pop(name.id), statement.value, is_float)
    elif isinstance(statement, ast.Assign):
        if len(statement.targets) == 1:
            statement.value = _replace_defaults(statement.targets[0], statement.value, unused)
        # In `a = b = 0` and `a, b = pair()` the other names still need the value.
        for target in statement.targets:
            for name, default in _bindings(target, statement.value):
                if name.id in unused:
                    value = literal_for(unused.pop(name.id), default or name)
                    yield ast.Assign([name], value, **_place_of(statement))


def _replace_defaults(target: ast.expr, value: ast.expr, unused: dict[str, Any]) -> ast.expr:
    """A default that belongs to one name alone is not even evaluated."""
    if isinstance(target, ast.Name) and target.id in unused:
        return literal_for(unused.pop(target.id), value)
    pairs = _pairs(target, value)
    if pairs and isinstance(value, (ast.Tuple, ast.List)):
        value.elts = [_replace_defaults(name, default, unused) for name, default in pairs]
    return value


def _bindings(
    target: ast.expr, value: ast.expr | None
) -> Iterator[tuple[ast.Name, ast.expr | None]]:
    if isinstance(target, ast.Name):
        yield target, value
    elif isinstance(target, ast.Starred):
        yield from _bindings(target.value, None)
    elif isinstance(target, (ast.Tuple, ast.List)):
        defaults = dict(_pairs(target, value))
        for part in target.elts:
            yield from _bindings(part, defaults.get(part))


def _pairs(target: ast.expr, value: ast.expr | None) -> list[tuple[ast.expr, ast.expr]]:
    """The two sides of `a, b = 1, 2` side by side, or nothing when they do not line up."""
    if (
        isinstance(target, (ast.Tuple, ast.List))
        and isinstance(value, (ast.Tuple, ast.List))
        and len(target.elts) == len(value.elts)
        and not any(isinstance(part, ast.Starred) for part in target.elts + value.elts)
    ):
        return list(zip(target.elts, value.elts))
    return []


def literal_for(value: Any, default: ast.expr, is_float: bool = False) -> ast.expr:
    place = _place_of(default)
    is_float = is_float or _holds_floats(default)
    if isinstance(value, list):
        return ast.List(
            [literal_for(item, default, is_float) for item in value], ast.Load(), **place
        )
    if isinstance(value, dict):
        keys: list[ast.expr | None] = [ast.Constant(key, **place) for key in value]
        no_default = ast.Constant(None, **place)
        return ast.Dict(keys, [literal_for(item, no_default) for item in value.values()], **place)
    # JSON from JavaScript writes 1.0 as 1.
    return ast.Constant(float(value) if is_float and type(value) is int else value, **place)


def _holds_floats(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp):
        return _holds_floats(node.operand)
    if isinstance(node, (ast.Tuple, ast.List)):
        return bool(node.elts) and all(map(_holds_floats, node.elts))
    return isinstance(node, ast.Constant) and isinstance(node.value, float)


def _place_of(node: ast.AST) -> dict[str, Any]:
    names = ("lineno", "col_offset", "end_lineno", "end_col_offset")
    return {name: getattr(node, name) for name in names}
