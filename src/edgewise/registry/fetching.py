"""Releases out of the registry, through a cache keyed by digest."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from edgewise.errors import BadRelease
from edgewise.files import home
from edgewise.registry.store import Ref, connect, find_version
from edgewise.release.release import Part, Release
from edgewise.release.storage import MANIFEST, load_release, read_manifest

MANIFEST_TAG = "edgewise.manifest"


def fetch(ref: str) -> Release:
    with connect() as client:
        version = find_version(client, Ref.parse(ref))
        path = cache_version(client, version)
    return load_release(read_manifest(path), path.parent, int(version.version))


def cache_version(client: MlflowClient, version: ModelVersion) -> Path:
    """Bring a version's files into the cache, and return its manifest's path."""
    if not (digest := version.tags.get(MANIFEST_TAG, "")).isalnum():
        raise BadRelease(f"{version.name}/{version.version} is not an edgewise release.")
    path = _cached(Part(f"release-{digest[:24]}.json", digest, f"{version.source}/{MANIFEST}"), client.tracking_uri)
    cache_parts(read_manifest(path), client.tracking_uri)
    return path


def cache_parts(manifest: dict[str, Any], tracking_uri: str | None) -> Path:
    for part in manifest["parts"].values():
        _cached(part, tracking_uri)
    return home() / "cache"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cached(part: Part, tracking_uri: str | None) -> Path:
    path = home() / "cache" / part.file
    if path.exists() and file_digest(path) == part.digest:
        return path
    folder, _, name = str(part.uri).rpartition("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        try:
            copy = Path(get_artifact_repository(folder, tracking_uri=tracking_uri).download_artifacts(name, scratch))
        except (MlflowException, OSError) as error:
            raise BadRelease(f"The release's file {name} can't be fetched: {str(error)[:300]}") from error
        if file_digest(copy) != part.digest:
            raise BadRelease(f"The release's file {name} is corrupt: it doesn't match its digest.")
        return copy.replace(path)
