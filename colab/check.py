"""Compiles the code on standard input without running it, and prints a report as JSON.

python -I -S check.py [notebook]
"""

import json
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:0] = [_HERE, os.path.join(_HERE, "lib")]

from checker.report import check_notebook, check_script  # noqa: E402

if __name__ == "__main__":
    check = check_notebook if sys.argv[1:] == ["notebook"] else check_script
    print(json.dumps(check(sys.stdin.buffer.read().decode().removeprefix("\ufeff"))))
