"""The supervisor's side of following the champion.

It alone talks to MLflow. It fetches each new champion into the cache, and names it in a pointer file. So workers
never import MLflow or wait on the registry, and they all switch within one poll of each other.
"""

import atexit
import json
import logging
import os
import shutil
import tempfile
import threading
import time
from pathlib import Path

from edgewise.files import replacing
from edgewise.registry.fetching import cache_version
from edgewise.registry.store import Ref, connect, find_version
from edgewise.serving.worker import POINTER_VARIABLE

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25


def follow(model: str) -> None:
    """Point at the release now, or raise. Then keep the pointer current from a thread."""
    ref, folder = Ref.parse(model), tempfile.mkdtemp(prefix="edgewise-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    pointer = Path(folder) / "release.json"
    os.environ[POINTER_VARIABLE] = str(pointer)
    threading.Thread(
        target=_keep_pointing, args=(ref, pointer, _point(ref, pointer, None)), daemon=True
    ).start()


def _point(ref: Ref, pointer: Path, current: str | None) -> str:
    with connect() as client:
        version = find_version(client, ref)
        if version.source != current:
            manifest = cache_version(client, version)
            with replacing(pointer) as scratch:
                scratch.write_text(json.dumps({"manifest": str(manifest), "version": int(version.version)}))
        return version.source


def _keep_pointing(ref: Ref, pointer: Path, current: str) -> None:
    trouble = None
    while True:
        time.sleep(POLL_SECONDS if trouble is None else 8 * POLL_SECONDS)
        try:
            current, trouble = _point(ref, pointer, current), None
        except Exception as error:  # whatever is wrong with the registry, the loaded release still serves
            if str(error) != trouble:
                log.warning("Still serving the loaded release. %s", error)
            trouble = str(error)
