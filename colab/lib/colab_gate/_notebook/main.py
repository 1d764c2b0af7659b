"""Starts the kernel, runs the notebook in it, and tells the runner how that went."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile

from .. import _channel, _launch
from .document import Document

_KERNEL = os.path.join(_launch.LIBRARY, "colab_gate_kernel.py")
_PORTS = ("shell_port", "iopub_port", "stdin_port", "control_port", "hb_port")
_MAX_SOCKET_FOLDER_BYTES = 70


def run(launch: _launch.Script) -> None:
    private = _make_private_folder()
    try:
        error = _execute(launch, private)
    finally:
        shutil.rmtree(private, ignore_errors=True)
    if error:
        _launch.send(_channel.ERROR, error)
    os._exit(1 if error else 0)  # All is written, and unloading the libraries takes long.


def _execute(launch: _launch.Script, private: str) -> str | None:
    try:
        document = Document(launch.path, launch.params)
    except (KeyError, TypeError, ValueError) as error:
        return f"{launch.entry} cannot be read as a notebook: {type(error).__name__}: {error}"
    connection = _write_connection_file(private)
    environment = {
        **os.environ,
        "IPYTHONDIR": private,
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "PYDEVD_DISABLE_FILE_VALIDATION": "1",
    }
    environment.pop("JPY_PARENT_PID", None)  # Of the kernel that started the runner, if one did.
    kernel = subprocess.Popen([sys.executable, _KERNEL, connection], cwd=private, env=environment)

    from .record import Record

    record = Record(document, launch.output_files, launch.output_bytes)
    record.save()
    # Only now, so that nbclient loads while the kernel does.
    from .execution import execute

    return execute(document, record, kernel, connection)


def _make_private_folder() -> str:
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _MAX_SOCKET_FOLDER_BYTES
    return tempfile.mkdtemp(prefix="kernel-", dir=None if is_short or os.name == "nt" else "/tmp")


def _write_connection_file(private: str) -> str:
    """Sockets in a folder of our own: any user of the computer could listen in on a port."""
    address: dict[str, object] = {"transport": "ipc", "ip": os.path.join(private, "k")}
    ports = list(range(1, len(_PORTS) + 1))
    if os.name == "nt":
        import socket

        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in _PORTS]
        address = {"transport": "tcp", "ip": "127.0.0.1"}
        ports = [listener.getsockname()[1] for listener in listeners]
        for listener in listeners:
            listener.close()
    signing = {"key": os.urandom(32).hex(), "signature_scheme": "hmac-sha256"}
    path = os.path.join(private, "kernel.json")
    with open(path, "w", encoding="utf-8") as file:
        json.dump({**address, **dict(zip(_PORTS, ports)), **signing}, file)
    return path
