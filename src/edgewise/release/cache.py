"""The cache of fetched files, and the record of what each server last served from it."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from edgewise.errors import BadRelease
from edgewise.files import home, replacing
from edgewise.release.storage import read_manifest

Target = dict[str, Any]  # a manifest's name in the cache, and its version


def cache_folder() -> Path:
    return home() / "cache"


def _record(source: str) -> Path:
    return cache_folder() / f"served-{hashlib.sha256(source.encode()).hexdigest()[:24]}.json"


def _targets(record: Path) -> list[Target]:
    try:
        return json.loads(record.read_bytes())
    except (OSError, ValueError):
        return []


def last_served(source: str) -> list[Target]:
    """Latest first. `source` names the registry and the model."""
    return _targets(_record(source))


def remember_served(source: str, targets: list[Target]) -> None:
    with suppress(OSError), replacing(_record(source)) as scratch:  # a full disk doesn't stop a swap
        scratch.write_text(json.dumps(targets))


def files_in_use() -> set[str]:
    files = set()
    for target in (x for record in cache_folder().glob("served-*.json") for x in _targets(record)[:1]):
        with suppress(OSError, BadRelease):
            parts = read_manifest(cache_folder() / target["manifest"])["parts"]
            files |= {target["manifest"], *(part.file for part in parts.values())}
    return files
