"""The folder through which the supervisor and its workers talk. It is in memory where the system allows."""

import atexit
import os
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Any

import orjson

from edgewise.errors import EdgewiseError
from edgewise.files import replacing

VARIABLE = "EDGEWISE_BOARD"
POINTER, HISTORY, WITHDRAWN, FAILURE = "pointer.json", "history.json", "withdrawn.json", "failure.json"


def open_board() -> None:
    folder = tempfile.mkdtemp(prefix="edgewise-", dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ[VARIABLE] = folder


def board() -> Path:
    return Path(os.environ[VARIABLE])


def post(name: str, document: Any) -> None:
    with replacing(board() / name) as scratch:
        scratch.write_bytes(orjson.dumps(document))


def read(name: str) -> Any:
    try:
        return orjson.loads((board() / name).read_bytes())
    except FileNotFoundError:
        return None


def give_up(error: EdgewiseError, supervisor: int) -> None:
    """Stop a server that has no release to serve."""
    post(FAILURE, error.as_json())
    os.kill(supervisor, signal.SIGTERM)
