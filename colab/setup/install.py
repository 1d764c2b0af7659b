"""Has pip fill one layer: a folder of packages that still works after it is moved.

It runs where the user's code does, sandbox included, since building a package runs its code.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections import deque

import venvs

from colab_gate import _channel

_LAST_LINES = 12


def install(folder: str, requirements: list[str], secrets: list[str]) -> str | None:
    """Returns why it failed, if it did."""
    if not venvs.has_pip():
        return f"{sys.executable} has no pip. Install it (on Debian: apt install python3-pip)."
    site = venvs.create(folder, [])
    scripts = os.path.join(folder, venvs.SCRIPTS)
    scaffolding = [os.path.join(scripts, name) for name in os.listdir(scripts)]
    scaffolding += [os.path.join(site, venvs.LINKS), os.path.join(folder, "pyvenv.cfg")]
    python = venvs.python_of(folder)
    options = ["--no-cache-dir", "--progress-bar=off", "--no-warn-script-location"]
    command = [python, "-m", "pip", "install", *options, *requirements]
    last_lines: deque[str] = deque(maxlen=_LAST_LINES)
    # Away from the task's files, which the cache's key does not cover.
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as run:
        for data in run.stdout or ():
            line = data.decode(errors="replace").rstrip()
            for secret in secrets:
                line = line.replace(secret, "****")
            # Standard output is left to the code.
            print(line, file=sys.stderr)
            last_lines.append(line)
    if run.returncode:
        return f"pip exited with status {run.returncode}, after:\n" + "\n".join(last_lines)
    for path in scaffolding:
        os.remove(path)
    for name in os.listdir(scripts):
        _use_python_on_path(os.path.join(scripts, name), os.fsencode(python))
    return None


def _use_python_on_path(script: str, python: bytes) -> None:
    if not os.path.isfile(script):
        return
    with open(script, "r+b") as file:
        if file.read(2) == b"#!":
            # Where the path is long or has a space, pip starts Python from a second line.
            text = file.read().replace(python, b"python", 1)
            file.seek(2)
            file.write(b"/usr/bin/env " + text if text.startswith(b"python") else text)
            file.truncate()


if __name__ == "__main__":
    if failure := install(**json.loads(os.environ.pop("GATE_INSTALL"))):
        with open(_channel.path_of(_channel.ERROR), "w", encoding="utf-8") as report:
            report.write(_channel.keep_end(failure, _channel.MAX_ERROR_BYTES // 2))
        sys.exit(1)
