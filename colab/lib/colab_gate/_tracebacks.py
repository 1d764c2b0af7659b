"""Reports an uncaught exception with the user's frames and file names, and none of ours."""

from __future__ import annotations

import os
import sys

from ._source import is_inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from traceback import TracebackException

    from ._launch import Script

_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__))


def print_traceback(error: BaseException, script: Script) -> str:
    """Prints as Python would, through the script's own hook if it set one; returns the text."""
    with _WithoutModulesFrom(script.work):
        text = _format(error, script)
    try:
        if sys.excepthook is sys.__excepthook__:
            sys.stderr.write(text)
        else:
            sys.excepthook(type(error), error, error.__traceback__)
    except Exception:
        pass  # The script closed stderr, or its hook is broken. The runner still gets the text.
    return text.rstrip()


def _format(error: BaseException, script: Script) -> str:
    import linecache
    import traceback

    # The lines that ran, whatever has become of the file and the working directory since.
    lines = [line + "\n" for line in script.source.split("\n")]
    linecache.cache[script.entry] = (len(script.source), None, lines, script.path)
    report = traceback.TracebackException.from_exception(error)
    _drop_our_frames(report)
    return "".join(report.format()).replace(f'File "{script.work}{os.sep}', 'File "')


def _drop_our_frames(first: TracebackException) -> None:
    reports: list[TracebackException | None] = [first]
    while reports:
        report = reports.pop()
        if report is not None:
            report.stack[:] = [frame for frame in report.stack if not _is_ours(frame.filename)]
            reports += [report.__cause__, report.__context__]
            reports += getattr(report, "exceptions", None) or []


def _is_ours(filename: str) -> bool:
    # Python hides importlib's frames by itself, but not those that lead to our loader.
    return filename.startswith((_OUR_FOLDER + os.sep, "<frozen importlib."))


class _WithoutModulesFrom:
    """Lets `traceback` import the standard library though the user has a token.py or a re.py."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __enter__(self) -> None:
        self._path = sys.path[:]
        sys.path[:] = [entry for entry in sys.path if not is_inside(self._folder, entry)]
        self._modules = {
            name: sys.modules.pop(name)
            for name, module in list(sys.modules.items())
            # Any other way of asking would wake a lazy module.
            if type(module) is type(sys)
            and name != "__main__"
            and is_inside(self._folder, vars(module).get("__file__"))
        }

    def __exit__(self, *_: object) -> None:
        sys.path[:] = self._path
        sys.modules.update(self._modules)
