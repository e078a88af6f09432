"""The champion and its history.

An alias keeps no history and has no compare-and-swap, but a run's parameter can be written only once. So each
change is first the next numbered parameter of the model's history run, which only one writer can win, and the
alias follows.
"""

import getpass
import json
import uuid
from datetime import UTC, datetime
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from edgewise.errors import Conflict, InvalidInput
from edgewise.registry.fetching import cache_version
from edgewise.registry.registering import CALIBRATION_TAG, MODEL_TAG
from edgewise.registry.store import CHAMPION, HISTORY_TAG, Ref, connect, find_model, find_version

Event = dict[str, Any]


class _History:
    def __init__(self, client: MlflowClient, name: str) -> None:
        model = find_model(client, name)
        self.client, self.name, self.run_id = client, name, model.tags[HISTORY_TAG]
        self.champion = int(model.aliases[CHAMPION]) if CHAMPION in model.aliases else None
        self.events = self._read()

    def _read(self) -> list[Event]:
        return [json.loads(text) for _, text in sorted(self.client.get_run(self.run_id).data.params.items())]

    def line(self) -> list[int]:
        """The champions that rollbacks walk back through, ending with the current one."""
        line: list[int] = []
        for event in [*self.events, {"action": "moved", "version": self.champion}]:
            if event["action"] != "rollback":
                # The previous champion is new to the line if someone moved the alias in MLflow itself.
                for version in (event.get("previous"), event["version"]):
                    if version and line[-1:] != [version]:
                        line.append(version)
            elif event["version"] in line:
                line = line[: len(line) - line[::-1].index(event["version"])]
            else:
                line = [*line[:-1], event["version"]]
        return line

    def move(self, action: str, version: int, reason: str | None, forced: bool = False) -> Event:
        # A release that can't be fetched whole must never become the champion.
        cache_version(self.client, find_version(self.client, Ref(self.name, version)))
        event = {"action": action, "version": version, "previous": self.champion}
        if version != self.champion:
            event |= {
                "time": datetime.now(UTC).isoformat(timespec="seconds"),
                "user": _user(),
                "reason": reason and reason[:1000],
                "forced": forced,
            }
            self._append(event | {"id": uuid.uuid4().hex})
        return {"name": self.name, **event, "changed": version != self.champion}

    def _append(self, event: Event) -> None:
        try:
            self.client.log_param(self.run_id, f"{len(self.events) + 1:08d}", json.dumps(event, ensure_ascii=False))
        except MlflowException:
            if len(self._read()) == len(self.events):
                raise
            raise Conflict(
                f"Someone else changed the champion of {self.name} just now. Look at its history, and try again."
            ) from None
        # A later winner may have set the alias before we did, so set it until it matches the last entry.
        version = None
        while version != (version := self._read()[-1]["version"]):
            self.client.set_registered_model_alias(self.name, CHAMPION, str(version))


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def promote(ref: str, *, force: bool = False, reason: str | None = None) -> Event:
    parsed = Ref.parse(ref)
    if parsed.version is None and parsed.alias == CHAMPION:
        raise InvalidInput(f"Name the version to promote, as in {parsed.name}/2.")
    with connect() as client:
        return _History(client, parsed.name).move("promote", int(find_version(client, parsed).version), reason, force)


def rollback(name: str, *, to: int | None = None, reason: str | None = None) -> Event:
    with connect() as client:
        past = _History(client, name)
        existing = {int(x.version) for x in client.search_model_versions(f"name = '{name}'")}
        earlier = [version for version in past.line() if version != past.champion and version in existing]
        if to is None and not earlier:
            raise InvalidInput(f"{name} has no earlier champion to roll back to.")
        return past.move("rollback", earlier[-1] if to is None else to, reason)


def history(name: str) -> dict[str, Any]:
    with connect() as client:
        past = _History(client, name)
        versions = [
            {
                "version": int(x.version),
                "model": x.tags.get(MODEL_TAG),
                "calibration": int(x.tags.get(CALIBRATION_TAG, 0)),
                "time": datetime.fromtimestamp(x.creation_timestamp // 1000, UTC).isoformat(),
                "run_id": x.run_id,
            }
            for x in client.search_model_versions(f"name = '{name}'", order_by=["version_number ASC"])
        ]
    return {"name": name, "champion": past.champion, "versions": versions, "events": past.events}
