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

from mlflow import MlflowClient

from edgewise.files import replacing
from edgewise.registry.fetching import cache_version
from edgewise.registry.store import Ref, connect, find_version, plain_message
from edgewise.serving.worker import POINTER_VARIABLE

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5


def follow(model: str) -> None:
    """Point at the release now, or raise. Then keep the pointer current from a thread."""
    ref, folder = Ref.parse(model), tempfile.mkdtemp(prefix="edgewise-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    pointer = Path(folder) / "release.json"
    os.environ[POINTER_VARIABLE] = str(pointer)
    with connect() as client:
        version = _point(client, ref, pointer)
    threading.Thread(target=_keep_pointing, args=(client, ref, pointer, version), daemon=True).start()


def _point(client: MlflowClient, ref: Ref, pointer: Path) -> int:
    version = find_version(client, ref)
    manifest = cache_version(client, version)
    with replacing(pointer) as scratch:
        scratch.write_text(json.dumps({"manifest": str(manifest), "version": int(version.version)}))
    return int(version.version)


def _keep_pointing(client: MlflowClient, ref: Ref, pointer: Path, current: int) -> None:
    trouble = None
    while ref.version is None:
        time.sleep(POLL_SECONDS if trouble is None else 4 * POLL_SECONDS)
        try:
            if int(client.get_model_version_by_alias(ref.name, ref.alias).version) != current:
                current = _point(client, ref, pointer)
            trouble = None
        except Exception as error:  # whatever is wrong with the registry, the loaded release still serves
            if plain_message(error) != trouble:
                log.warning("Still serving the loaded release. %s", plain_message(error))
            trouble = plain_message(error)
