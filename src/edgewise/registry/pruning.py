"""Remove old versions and their files, but nothing that a remaining version or a rollback needs."""

from contextlib import suppress
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from edgewise.errors import BadRelease, InvalidInput
from edgewise.registry.fetching import cache_manifest
from edgewise.registry.history import History
from edgewise.registry.store import MANIFEST_TAG, all_versions, connect
from edgewise.release.cache import cache_folder, files_in_use
from edgewise.release.storage import read_manifest


def prune(name: str, *, keep: int = 5, rollbacks: int | None = None, dry_run: bool = False) -> dict[str, Any]:
    """Keep the newest `keep` versions, every aliased one, and every rollback target or the latest `rollbacks`."""
    if keep < 0 or (rollbacks is not None and rollbacks < 1):
        raise InvalidInput("--keep must be 0 or more, and --rollbacks 1 or more.")
    with connect() as client:
        past = History(client, name).repair()
        versions = {int(x.version): x for x in all_versions(client, name) if MANIFEST_TAG in x.tags}
        targets = dict.fromkeys(x for x in reversed(past.line()) if x != past.champion and x in versions)
        kept = {*sorted(versions, reverse=True)[:keep], *past.aliases.values(), *list(targets)[:rollbacks]} & {
            *versions
        }
        removed = sorted({*versions} - kept)
        if removed and not dry_run:
            needed = {place for number in kept for place in _places(client, versions[number])} | files_in_use()
            places: set[str] = set()
            for number in removed:
                with suppress(BadRelease):  # a damaged version goes too, though its files can't be told
                    places |= _places(client, versions[number])
            # As an entry, it loses to any promotion since the history was read.
            past.note("prune", f"Removed versions {', '.join(map(str, removed))}.")
            for number in removed:
                client.delete_model_version(name, str(number))
            for place in sorted(places - needed):
                folder, slash, last = place.rpartition("/")
                if slash:
                    get_artifact_repository(folder, tracking_uri=client.tracking_uri).delete_artifacts(last)
                else:
                    (cache_folder() / place).unlink(missing_ok=True)
    return {"name": name, "removed": removed, "kept": sorted(kept), "dry_run": dry_run}


def _places(client: MlflowClient, version: ModelVersion) -> set[str]:
    """The artifact folders that a version reads, and the names of its files in the cache."""
    parts = read_manifest(path := cache_manifest(client, version))["parts"].values()
    return {str(version.source), path.name, *(x for part in parts for x in (part.uri.rpartition("/")[0], part.file))}
