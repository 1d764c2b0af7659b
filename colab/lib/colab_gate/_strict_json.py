"""Turns any Python value into JSON that every parser reads the same way.

Types are recognised by their shape, so nothing is imported: not numpy, and not `json`, which by
now may be a file of the user's.
"""

from __future__ import annotations

import os
import sys
from _collections_abc import Mapping, MappingView, MutableSequence, Set

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_DEPTH = 64
_MAX_EXACT_INTEGER = 2**53
_NOT_FINITE = {"nan": '"NaN"', "inf": '"Infinity"', "-inf": '"-Infinity"'}
_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | {
    ord(character): "\\" + letter for character, letter in zip('"\\\n\r\t', '"\\nrt')
}
_MODULES_WITH_GOOD_STR = {"datetime", "decimal", "fractions", "uuid"}


class TooLarge(Exception):
    def __init__(self, max_bytes: int) -> None:
        super().__init__(
            f"it is larger than {max_bytes} bytes as JSON. "
            "Write it to a file in the working directory instead."
        )


def encode(value: object, max_bytes: int) -> str:
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)  # max_bytes bounds the digits instead.
    encoder = _Encoder(max_bytes)
    encoder.add(value)
    return encoder.output.decode()


class _Encoder:
    """Gives up as soon as the limit is passed, so a huge value costs no more than a large one."""

    def __init__(self, max_bytes: int) -> None:
        self.output = bytearray()
        self._max_bytes = max_bytes
        self._ancestors: list[int] = []

    def add(self, value: Any) -> None:
        kind = type(value)  # Unlike isinstance(), this cannot be faked by a proxy or a mock.
        if value is None:
            self._write("null")
        elif kind is bool:
            self._write("true" if value else "false")
        elif issubclass(kind, int):
            self._need(value.bit_length() // 4)
            digits = int.__repr__(value)
            self._write(digits if abs(value) <= _MAX_EXACT_INTEGER else f'"{digits}"')
        elif issubclass(kind, float):
            digits = float.__repr__(value)
            self._write(_NOT_FINITE.get(digits, digits))
        elif issubclass(kind, str):
            self._need(len(value))
            text = str.encode(value, errors="backslashreplace").decode()  # Lone surrogates.
            self._write(f'"{text.translate(_ESCAPES)}"')
        elif id(value) in self._ancestors:
            self._write('"<circular reference>"')
        elif len(self._ancestors) >= MAX_DEPTH:
            self._write('"<nested too deeply>"')
        else:
            self._ancestors.append(id(value))
            self._add_object(value)
            self._ancestors.pop()

    def _add_object(self, value: object) -> None:
        try:
            plain = self._simplify(value)
        except TooLarge:
            raise
        except Exception:
            plain = _describe(value)
        if type(plain) is list:
            self._write("[")
            for index, item in enumerate(plain):
                self._write("," if index else "")
                self.add(item)
            self._write("]")
        elif type(plain) is dict:
            self._write("{")
            for index, (name, item) in enumerate(_with_text_keys(plain).items()):
                self._write("," if index else "")
                self.add(name)
                self._write(":")
                self.add(item)
            self._write("}")
        else:
            self.add(plain)

    def _simplify(self, value: Any) -> object:
        """One step towards JSON: a list, a dict, or another value to be encoded in its place."""
        kind = type(value)
        if issubclass(kind, (bytes, bytearray)):
            self._need(len(value))
            return value.decode(errors="backslashreplace")
        if issubclass(kind, tuple) and hasattr(kind, "_asdict"):
            return value._asdict()
        if issubclass(kind, (Mapping, Set, MappingView, MutableSequence, tuple)):
            self._need(len(value))
            if issubclass(kind, Mapping):
                return dict(value)
            return _in_order(value) if issubclass(kind, (set, frozenset)) else list(value)
        if hasattr(kind, "__dataclass_fields__"):
            fields = sys.modules["dataclasses"].fields(value)
            return {field.name: getattr(value, field.name) for field in fields}
        if hasattr(kind, "to_dict") or hasattr(kind, "tolist"):
            self._need(_count_elements(value))
            return _table_or_array(value)
        if hasattr(kind, "isoformat"):
            return value.isoformat()
        if hasattr(kind, "__fspath__"):
            return os.fspath(value)
        if kind.__module__ in _MODULES_WITH_GOOD_STR:
            return str(value)
        return _describe(value)

    def _need(self, size: int) -> None:
        if len(self.output) + size > self._max_bytes:
            raise TooLarge(self._max_bytes)

    def _write(self, text: str) -> None:
        data = text.encode()
        self._need(len(data))
        self.output += data


def _table_or_array(value: Any) -> object:
    if hasattr(value, "to_dict"):
        if getattr(getattr(value, "index", None), "is_unique", True):
            return value.to_dict()
        # As keys, repeated row labels would lose rows.
        return value.tolist() if hasattr(value, "tolist") else value.to_dict("list")
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):
        return value.astype(str).tolist()  # numpy would give bare nanoseconds.
    plain = value.tolist()
    return str(value) if type(plain) is type(value) else plain  # As numpy's long double does.


def _count_elements(value: object) -> int:
    count = 1
    for length in getattr(value, "shape", ()):
        count *= length
    return count


def _in_order(items: Any) -> list[object]:
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=_describe)


def _with_text_keys(mapping: dict[object, object]) -> dict[str, object]:
    named: dict[str, object] = {}
    for key, item in mapping.items():
        name = key if type(key) is str else _name_for(key)
        if type(key) is not str:
            base, copy = name, 1
            while name in mapping or name in named:  # 1 and "1" are different keys.
                copy += 1
                name = f"{base} ({copy})"
        named[name] = item
    return named


def _name_for(key: object) -> str:
    if key is None or type(key) is bool:
        return encode(key, len("false"))
    try:
        return str.__str__(key if isinstance(key, str) else str(key))
    except Exception:
        return _describe(key)


def _describe(value: object) -> str:
    try:
        return repr(value)
    except Exception as error:
        return f"<{type(value).__name__}: repr() raised {type(error).__name__}>"
