"""One command that a run is made of: an install, or the user's code."""

from __future__ import annotations

import os

COLAB_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARY = os.path.join(COLAB_FOLDER, "lib")


class Step:
    def __init__(self, sandbox: list[str], command: list[str], environment: dict[str, str]) -> None:
        self.command = [*sandbox, *command]
        self.environment = {
            **os.environ,
            **environment,
            "MPLBACKEND": "Agg",
            "PYTHONIOENCODING": "utf-8:backslashreplace",
            "PYTHONPATH": os.pathsep.join(filter(None, [_LIBRARY, os.getenv("PYTHONPATH")])),
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
        }

    @staticmethod
    def of_code(sandbox: list[str], python: str, environment: dict[str, str]) -> Step:
        return Step(sandbox, [python, os.path.join(_LIBRARY, "colab_gate_main.py")], environment)
