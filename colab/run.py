"""Runs the job in a run folder, once.

    python -E -S run.py FOLDER TOKEN [SANDBOX COMMAND...]

TOKEN goes into the claim. Finding it in a command line tells this runner from a process that got
its pid later. The sandbox command, if any, is put in front of the one that starts the user's code.
"""

import os
import sys

sys.path.insert(1, os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib"))

from runner.main import main

if __name__ == "__main__":
    main(folder_path=sys.argv[1], token=sys.argv[2], sandbox=sys.argv[3:])
    os._exit(0)  # Nothing is buffered, and a thread may be stuck on a pipe or a dead disk.
