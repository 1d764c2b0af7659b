"""Virtual environments that see this Python's packages, while pip can change only their own."""

from __future__ import annotations

import glob
import importlib.util
import os
import shlex
import site
import sys
import venv

IS_WINDOWS = os.name == "nt"
SCRIPTS = "Scripts" if IS_WINDOWS else "bin"
LINKS = "_colab_gate.pth"


def base_sites() -> list[str]:
    known = {*site.getsitepackages(), site.getusersitepackages()}
    return [path for path in sys.path if path in known]


def python_of(folder: str) -> str:
    return os.path.join(folder, SCRIPTS, "python.exe" if IS_WINDOWS else "python")


def create(folder: str, layers: list[str]) -> str:
    """Returns its site-packages. Each layer is laid out like it, and need not exist yet."""
    venv.EnvBuilder(symlinks=not IS_WINDOWS).create(folder)
    pattern = "Lib/site-packages" if IS_WINDOWS else "lib/*/site-packages"
    own = os.path.normpath(glob.glob(os.path.join(glob.escape(folder), pattern))[0])
    inside = os.path.relpath(own, folder)
    # Not by include-system-site-packages, which would pass over a base that is a venv itself.
    sites = [*(os.path.join(layer, inside) for layer in layers), *base_sites()]
    lines = [f"import site; site.addsitedir({path!a})" for path in sites]
    lines += [f"import sys; sys.path.append({wheel!a})" for wheel in _spare_pip()]
    with open(os.path.join(own, LINKS), "w", encoding="ascii") as file:
        file.write("\n".join(lines) + "\n")
    return own


def add_pip_commands(folder: str) -> None:
    """Without them, `pip` on the PATH would be the one that changes the user's Python."""
    python = python_of(folder)
    for name in ("pip", "pip3", f"pip3.{sys.version_info[1]}"):
        path = os.path.join(folder, SCRIPTS, f"{name}.bat" if IS_WINDOWS else name)
        with open(path, "w", encoding="utf-8") as file:
            if IS_WINDOWS:
                file.write('@"%~dp0python.exe" -m pip %*\n')
            else:
                file.write(f'#!/bin/sh\nexec {shlex.quote(python)} -m pip "$@"\n')
        os.chmod(path, 0o755)


def has_pip() -> bool:
    return bool(importlib.util.find_spec("pip") or _spare_pip())


def _spare_pip() -> list[str]:
    """For a Python without pip: the wheel that it would get it from, which runs as it is."""
    if importlib.util.find_spec("pip"):
        return []
    bundled = os.path.join(os.path.dirname(os.__file__), "ensurepip", "_bundled")
    folders = (glob.escape(bundled), "/usr/share/python-wheels")
    return [wheel for folder in folders for wheel in glob.glob(f"{folder}/pip-*.whl")][:1]
