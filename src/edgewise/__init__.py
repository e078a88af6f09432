"""Find the links an organisation's records are missing, and serve them."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from edgewise.version import __version__ as __version__

# These libraries read their switches on import, so the package sets them before anything else.
os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from edgewise.api import (
        EdgewiseError,
        Model,
        bakeoff,
        calibrate,
        history,
        import_pykeen,
        ingest,
        load,
        promote,
        read_graph,
        rollback,
        simulate,
        train,
    )

__all__ = [
    "EdgewiseError",
    "Model",
    "bakeoff",
    "calibrate",
    "history",
    "import_pykeen",
    "ingest",
    "load",
    "promote",
    "read_graph",
    "rollback",
    "simulate",
    "train",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module("edgewise.api"), name)
    raise AttributeError(f"module 'edgewise' has no attribute {name!r}")
