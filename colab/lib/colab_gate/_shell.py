"""What `!` and `%` lines do in a script. A notebook's `!` lines come here too."""

from __future__ import annotations

import codecs
import importlib
import os
import re
import shlex
import subprocess
import sys
import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\$\$|\{([^{}]+)\}|\$([^\W\d]\w*)")
_BASH = "/bin/bash" if os.name == "posix" and os.path.exists("/bin/bash") else None


class Lines(list[str]):
    """The value of `x = !command`, with the short names that IPython gives it."""

    s = property(" ".join)
    n = property("\n".join)
    l = property(list)  # noqa: E741


class Timer:
    def __enter__(self) -> None:
        self._start = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        print(f"Wall time: {time.perf_counter() - self._start:.3g} s")


def system(command: str) -> None:
    _set_exit_code(run(_expand(command), sys.stdout.write))


def output_of(command: str) -> Lines:
    parts: list[str] = []
    _set_exit_code(run(_expand(command), parts.append))
    return Lines("".join(parts).splitlines())


def pip(arguments: str) -> None:
    python = shlex.quote(sys.executable) if os.name == "posix" else f'"{sys.executable}"'
    _set_exit_code(run(f"{python} -m pip {_expand(arguments)}", sys.stdout.write))


def cd(arguments: str) -> None:
    path = _expand(arguments).removeprefix("-q ").strip().strip("\"'").replace("\\ ", " ")
    os.chdir(os.path.expanduser(path or "~"))
    if not arguments.startswith("-q "):
        print(os.getcwd())


def env(arguments: str) -> object:
    name, *value = re.split(r"\s*=\s*|\s+", _expand(arguments), maxsplit=1)
    if not value:
        return os.environ[name] if name else dict(os.environ)
    os.environ[name] = value[0]
    return None


def run(command: str, write: Callable[[str], object]) -> int:
    """With no terminal and no input, so that a command which asks a question does not wait."""
    process = subprocess.Popen(
        command,
        shell=True,
        executable=_BASH,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    is_waiting = threading.Event()

    def copy() -> None:
        assert process.stdout
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with process.stdout as pipe:
            while data := os.read(pipe.fileno(), 65536):
                is_waiting.clear()
                write(decoder.decode(data))
                is_waiting.set()

    is_waiting.set()
    copier = threading.Thread(target=copy, daemon=True)
    copier.start()
    status = process.wait()
    # After `server &` the pipe stays open, so its end cannot be waited for.
    copier.join(0.5)
    if copier.is_alive() and not is_waiting.is_set():
        copier.join(5)
    importlib.invalidate_caches()  # It may have installed something.
    return status


def _expand(text: str) -> str:
    """Fills in {expression} and $name. What Python does not know is left to the shell."""
    caller = sys._getframe(2)
    names: dict[str, Any] = {**caller.f_globals, **caller.f_locals}

    def fill(found: re.Match[str]) -> str:
        if found[2]:
            is_quoted = text.count("'", 0, found.start()) % 2
            return str(names[found[2]]) if found[2] in names and not is_quoted else found[0]
        if not found[1]:
            return found[0][0]
        try:
            return str(eval(f"f'''{found[0]}'''", names))
        except Exception:
            return found[0]

    return _PLACEHOLDER.sub(fill, text)


def _set_exit_code(status: int) -> None:
    sys._getframe(2).f_globals["_exit_code"] = status
