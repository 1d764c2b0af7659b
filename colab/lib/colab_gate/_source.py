"""Reads the task's Python files the way that the admin read them: as UTF-8.

A coding cookie (utf-7, say) can turn what looks like a comment into code, and a file in
__pycache__ can stand in for its source. Neither is honoured under the working folder.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType


class Utf8Loader(machinery.SourceFileLoader):
    def get_source(self, fullname: str) -> str:
        with open(self.path, encoding="utf-8") as file:
            return file.read().removeprefix("\ufeff")

    def get_code(self, fullname: str) -> CodeType:
        # compile() ignores the cookie in a source that is already text.
        return compile(self.get_source(fullname), self.path, "exec", dont_inherit=True)


def is_inside(folder: str, path: object) -> bool:
    return isinstance(path, str) and (os.path.abspath(path) + os.sep).startswith(folder + os.sep)


def load_folder_as_utf8(folder: str) -> None:
    def find_in(path: str) -> machinery.FileFinder:
        if not (is_inside(folder, path) and os.path.isdir(path)):
            raise ImportError("left to the next path hook")
        return machinery.FileFinder(
            path,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (Utf8Loader, machinery.SOURCE_SUFFIXES),
        )

    sys.path_hooks.insert(0, find_in)
    for path in list(sys.path_importer_cache):
        if is_inside(folder, path):
            del sys.path_importer_cache[path]
