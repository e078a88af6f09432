"""The MLflow store, and the names by which releases are found in it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import mlflow
from filelock import FileLock
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from edgewise.errors import BadRelease, InvalidInput, NotFound, Unavailable, nearest_hint
from edgewise.files import home

CHAMPION = "champion"
HISTORY_TAG = "edgewise.history"
_NAME = r"\w[\w. -]{0,127}"


@dataclass(frozen=True)
class Ref:
    """`NAME` (its champion), `NAME/3` or `NAME@alias`."""

    name: str
    version: int | None = None
    alias: str = CHAMPION

    @classmethod
    def parse(cls, text: str) -> "Ref":
        if not (match := re.fullmatch(rf"({_NAME})(?:/([0-9]{{1,9}})|@([\w-]+))?", text)):
            raise InvalidInput(f"{text!r} is not NAME, NAME/VERSION or NAME@ALIAS.")
        return cls(match[1], int(match[2]) if match[2] else None, match[3] or CHAMPION)


def check_name(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise InvalidInput(f"{name!r} is not a model's name: use up to 128 letters, digits, spaces, dots and dashes.")
    return name


def shared_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri() -> str:
    return shared_uri() or f"sqlite:///{home() / 'mlflow.db'}"


@contextmanager
def connect(*, create: bool = False) -> Iterator[mlflow.MlflowClient]:
    """A client, with MLflow's errors turned into ours. Only `create` makes an embedded store."""
    try:
        if shared_uri():
            client = mlflow.MlflowClient(tracking_uri())
        elif create or (home() / "mlflow.db").exists():
            home().mkdir(parents=True, exist_ok=True)
            # Two processes that set up one new database would corrupt each other's migrations.
            with FileLock(home() / "mlflow.lock"):
                client = mlflow.MlflowClient(tracking_uri(), tracking_uri())
                client.search_registered_models(max_results=1)
        else:
            raise NotFound(
                f"There is no model in {home()} yet. Train one, or set EDGEWISE_HOME or MLFLOW_TRACKING_URI."
            )
        yield client
    except MlflowException as error:
        raise (NotFound if is_absent(error) else Unavailable)(f"MLflow: {plain_message(error)}") from error


def plain_message(error: Exception) -> str:
    """One line, without the password that a URI may hold."""
    return re.sub(r"://[^/@\s]+@", "://", " ".join(str(error).split()))[:400]


def is_absent(error: MlflowException) -> bool:
    return error.error_code == "RESOURCE_DOES_NOT_EXIST"


def find_model(client: mlflow.MlflowClient, name: str) -> RegisteredModel:
    try:
        model = client.get_registered_model(check_name(name))
    except MlflowException as error:
        if not is_absent(error):
            raise
        names = [model.name for model in client.search_registered_models()]
        raise NotFound(f"There is no model named {name!r}.{nearest_hint(name, names)}") from None
    if HISTORY_TAG not in model.tags:
        raise BadRelease(f"{name!r} holds another kind of model, not edgewise releases. Choose another name.")
    return model


def find_version(client: mlflow.MlflowClient, ref: Ref) -> ModelVersion:
    model = find_model(client, ref.name)
    number = model.aliases.get(ref.alias) if ref.version is None else ref.version
    if number is None:
        newest = max((int(version.version) for version in model.latest_versions), default=1)
        raise NotFound(f"{ref.name} has no {ref.alias}. Name a version, as in {ref.name}/{newest}, or promote one.")
    try:
        return client.get_model_version(ref.name, str(number))
    except MlflowException as error:
        if not is_absent(error):
            raise
        raise NotFound(f"{ref.name} has no version {number}.") from None
