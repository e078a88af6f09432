"""The supervisor's side of following the registry.

It alone talks to MLflow. It fetches each new champion and challenger into the cache, and names them on the board.
So workers never import MLflow or wait on the registry, and they all switch within one poll of each other.
"""

import json
import logging
import time
from contextlib import suppress
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import RegisteredModel

from edgewise.errors import BadRelease, EdgewiseError, Unavailable
from edgewise.registry.fetching import cache_version
from edgewise.registry.promotion import read_history, withdraw
from edgewise.registry.store import (
    CHALLENGER,
    TRIAL_TAG,
    Ref,
    connect,
    find_model,
    find_version,
    plain_message,
    tracking_uri,
    translated,
)
from edgewise.release.cache import Target, recall, remember
from edgewise.serving import board

log = logging.getLogger(__name__)

POLL_SECONDS, RETRY_SECONDS, HISTORY_SECONDS = 0.5, 2.0, 10.0
FALLBACKS = 3  # releases that a starting worker may try, should the latest not load


class Follower:
    def __init__(self, model: str) -> None:
        self.ref, self.source = Ref.parse(model), f"{plain_message(tracking_uri())} {model}"
        self.client: MlflowClient | None = None
        self.champions, self.pointed = recall("served", self.source), False
        self.challenger: dict[str, Any] | None = None
        self.trouble: str | None = None
        self.withdrawn: str | None = None
        self._posted: Any = None
        self._history_due = 0.0

    def start(self) -> None:
        """Point at the release, or at the one last served if that can't be had. With neither, raise."""
        try:
            self._poll()
        except (Unavailable, BadRelease) as error:
            if not self.champions:
                raise
            self._report(error)
        self._post()

    def follow(self) -> None:
        while True:
            with suppress(Exception):  # the console's history is the least of a server's duties
                if self.client and not self.trouble and time.monotonic() > self._history_due:
                    self._history_due = time.monotonic() + HISTORY_SECONDS
                    board.post(board.HISTORY, read_history(self.client, self.ref.name))
            time.sleep(RETRY_SECONDS if self.trouble else POLL_SECONDS)
            try:
                self._poll()
                self.trouble = None
            except Exception as error:  # whatever is wrong with the registry, the loaded release still serves
                self._report(error)
            with suppress(OSError):
                self._post()

    def _report(self, error: Exception) -> None:
        if plain_message(error) != self.trouble:
            log.warning("Serving the last good release. %s", plain_message(error))
        self.trouble = plain_message(error)

    def _post(self) -> None:
        pointer = {"champions": self.champions, "challenger": self.challenger, "trouble": bool(self.trouble)}
        if pointer != self._posted:
            board.post(board.POINTER, pointer)
            # An alias moved by hand is recorded when the history is next read.
            self._posted, self._history_due = pointer, 0.0

    def _poll(self) -> None:
        if self.client is None:
            with connect() as self.client:
                pass
        with translated():
            model = find_model(self.client, self.ref.name)
            wanted = self.ref.version or int(model.aliases.get(self.ref.alias, 0))
            if not self.pointed or wanted != self.champions[0]["version"]:
                target = self._fetch(self.ref)
                self.champions, self.pointed = [target, *(x for x in self.champions if x != target)][:FALLBACKS], True
                remember("served", self.source, self.champions)
            if self.ref == Ref(self.ref.name):
                self._poll_challenger(model)

    def _fetch(self, ref: Ref) -> Target:
        assert self.client is not None
        version = find_version(self.client, ref)
        return {"manifest": cache_version(self.client, version).name, "version": int(version.version)}

    def _poll_challenger(self, model: RegisteredModel) -> None:
        version, trial = int(model.aliases.get(CHALLENGER, 0)), json.loads(model.tags.get(TRIAL_TAG, "{}"))
        if trial.get("version") != version:  # an alias set by hand has passed no gate, so it only shadows
            trial = {"version": version, "share": None, "id": str(version)}
        if (failed := board.read(board.WITHDRAWN)) and failed["id"] == trial["id"] != self.withdrawn:
            self.withdrawn = trial["id"]
            try:
                withdraw(self.ref.name, reason=f"Withdrawn by a server: {failed['reason']}")
            except EdgewiseError as error:
                log.warning("The canary is withdrawn from this server only. %s", error)
        if version in (0, self.champions[0]["version"]) or trial["id"] == self.withdrawn:
            self.challenger = None
        elif not self.challenger or self.challenger["id"] != trial["id"]:
            self.challenger = None
            self.challenger = trial | self._fetch(Ref(self.ref.name, version))
