"""Moves the executed notebook and its plots from the channel to the working folder.

They wait there so that the code never meets them. This runs once the code is dead, and follows no
link that it left.
"""

from __future__ import annotations

import os
import stat

from colab_gate import _channel

from .folder import RunFolder


def hand_over(folder: RunFolder, entry: str) -> list[str]:
    """Returns warnings."""
    name = os.path.basename(entry).removesuffix(".ipynb") + ".executed.ipynb"
    warnings = []
    try:
        _move_file(os.path.join(folder.channel, _channel.NOTEBOOK), os.path.join(folder.work, name))
    except OSError as error:
        warnings.append(f"The executed notebook was left out: {error.strerror}.")
    source, target = (os.path.join(top, _channel.PLOTS) for top in (folder.channel, folder.work))
    try:
        for plot in os.listdir(source) if stat.S_ISDIR(_mode_of(source)) else []:
            if not stat.S_ISDIR(_mode_of(target)):
                os.mkdir(target)
            _move_file(os.path.join(source, plot), os.path.join(target, plot))
    except OSError as error:
        warnings.append(f"The notebook's images could not go into plots/: {error.strerror}.")
    return warnings


def _move_file(source: str, target: str) -> None:
    if stat.S_ISREG(_mode_of(source)):
        os.replace(source, target)


def _mode_of(path: str) -> int:
    try:
        return os.lstat(path).st_mode
    except FileNotFoundError:
        return 0
