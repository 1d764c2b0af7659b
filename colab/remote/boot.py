"""The text of the cell that the server executes, followed by a call of `boot`."""

import base64
import importlib
import json
import os
import sys
import tempfile
import zlib
from pathlib import Path


def boot(contents_path: str, bundle: str) -> None:
    if sys.platform == "win32" or sys.version_info[:2] < (3, 9):
        raise RuntimeError("its kernel must be Python 3.9 or later, on Linux or macOS")
    folder = _find_folder(contents_path)
    code = folder / "gate"
    if not code.exists():  # Otherwise a runner may be using it.
        _unpack(bundle, code)
    sys.path.insert(0, str(code))
    importlib.import_module("remote.keeper").Keeper(folder).serve()


def _find_folder(contents_path: str) -> Path:
    """No API tells where the contents root is, but a kernel starts in it or below it."""
    here = Path.cwd()
    for root in [here, *here.parents, Path(os.environ.get("JUPYTER_SERVER_ROOT", "/")).resolve()]:
        folder = (root / contents_path).resolve()
        # Jupyter would not serve the outputs through a link that leaves its root.
        if folder.is_dir() and folder.is_relative_to(root):
            return folder
    raise RuntimeError(
        f"its kernel, which starts in {here}, does not see the server's files, "
        f"or {contents_path} leads out of the server's root folder through a link"
    )


def _unpack(bundle: str, code: Path) -> None:
    draft = Path(tempfile.mkdtemp(dir=code.parent))
    for name, text in json.loads(zlib.decompress(base64.b64decode(bundle))).items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_text(text, encoding="utf-8")
    try:
        draft.rename(code)
    except OSError:
        if not code.exists():
            raise
