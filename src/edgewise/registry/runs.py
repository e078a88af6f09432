"""MLflow runs: parameters, metrics and plots."""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from mlflow.exceptions import MlflowException

from edgewise.files import home
from edgewise.registry.store import shared_uri


def experiment_id(client: MlflowClient) -> str:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "edgewise"
    if client.get_experiment_by_name(name) is None:
        # Another process may have just made it.
        with contextlib.suppress(MlflowException):
            client.create_experiment(name, None if shared_uri() else (home() / "artifacts").as_uri())
    experiment = client.get_experiment_by_name(name)
    return experiment.experiment_id if experiment else client.create_experiment(name)


@contextlib.contextmanager
def logged_run(client: MlflowClient, name: str, params: Mapping[str, Any], metrics: Mapping[str, Any]) -> Iterator[Run]:
    """A run that ends as failed unless its block finishes. Nested mappings become dotted keys."""
    run = client.create_run(experiment_id(client), run_name=name)
    status, now = "FAILED", int(time.time() * 1000)
    try:
        client.log_batch(
            run.info.run_id,
            [Metric(key, float(value), now, 0) for key, value in _flat(metrics).items()],
            [Param(key, str(value)) for key, value in _flat(params).items()],
        )
        yield run
        status = "FINISHED"
    finally:
        client.set_terminated(run.info.run_id, status)


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        # Relation names are the user's text, and MLflow reads a key as a path.
        name = prefix + re.sub(r"[^\w.-]|^\.|\.$|\.(?=\.)", "_", key)[-150:]
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{name}.")
        elif value is not None:
            flat[name] = value
    return flat
