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
from edgewise.registry.store import MANIFEST_TAG, plain_message
from edgewise.release.cache import cache_folder
from edgewise.release.release import Part, Release
from edgewise.release.storage import MANIFEST, load_release, read_manifest


def load_version(client: MlflowClient, version: ModelVersion, *, fresh: bool = False) -> Release:
    path = cache_version(client, version, fresh=fresh)
    return load_release(read_manifest(path), path.parent, int(version.version))


def cache_version(client: MlflowClient, version: ModelVersion, *, fresh: bool = False) -> Path:
    """Bring a version's files into the cache, and return its manifest's path. `fresh` fetches them all anew."""
    path = cache_manifest(client, version, fresh=fresh)
    cache_parts(read_manifest(path), client.tracking_uri, fresh=fresh)
    return path


def cache_manifest(client: MlflowClient, version: ModelVersion, *, fresh: bool = False) -> Path:
    if not (digest := version.tags.get(MANIFEST_TAG, "")).isalnum():
        raise BadRelease(f"{version.name}/{version.version} is not an edgewise release.")
    manifest = Part(f"release-{digest[:24]}.json", digest, f"{version.source}/{MANIFEST}")
    return _cached(manifest, client.tracking_uri, fresh)


def cache_parts(manifest: dict[str, Any], tracking_uri: str | None, *, fresh: bool = False) -> Path:
    for part in manifest["parts"].values():
        _cached(part, tracking_uri, fresh)
    return cache_folder()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cached(part: Part, tracking_uri: str | None, fresh: bool) -> Path:
    path = cache_folder() / part.file
    if not fresh and path.exists() and file_digest(path) == part.digest:
        return path
    folder, _, name = str(part.uri).rpartition("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        try:
            copy = Path(get_artifact_repository(folder, tracking_uri=tracking_uri).download_artifacts(name, scratch))
        except (MlflowException, OSError) as error:
            raise BadRelease(f"The release's file {name} can't be fetched: {plain_message(error)}") from error
        if file_digest(copy) != part.digest:
            raise BadRelease(f"The release's file {name} is corrupt: it doesn't match its digest.")
        return copy.replace(path)
