"""What a recipe can set."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from edgewise.errors import InvalidInput, nearest_hint
from edgewise.files import read_yaml


@dataclass(frozen=True)
class GradientSettings:
    """docs/embeddings.md describes each field."""

    kind: str
    dimension: int = 200
    epochs: int = 0
    further_epochs: int = 0
    patience: int = 3
    holdouts: int = 0
    batch_size: int = 1024
    negatives: int = 512
    frequent_negatives: float = 0.5
    self_negative: bool = True
    learning_rate: float = 0.3
    initial_scale: float = 1e-3
    initial_angle: float = 0.3
    penalty: float = 0.0
    dropout: float = 0.0
    relation_prediction: float = 0.0
    loss: str = "softmax"
    margin: float = 2.0
    eta: float = 1.0
    delta: float = 1.0

    def updated(self, recipe: Mapping[str, Any]) -> "GradientSettings":
        known = {field.name: type(getattr(self, field.name)) for field in fields(self) if field.name != "kind"}
        for name in recipe:
            if name not in known:
                raise InvalidInput(f"recipe: unknown setting {name!r}.{nearest_hint(str(name), list(known))}")
        return replace(self, **{name: _parse(name, known[name], str(value).lower()) for name, value in recipe.items()})


def _parse(name: str, kind: type, text: str) -> Any:
    if kind in (str, bool):
        choices = {"true": True, "false": False} if kind is bool else {x: x for x in ("softmax", "governance")}
        if text not in choices:
            raise InvalidInput(f"recipe: {name} must be {' or '.join(choices)}; got {text!r}.")
        return choices[text]
    low, high = _RANGES.get(name, (0, 1e30))
    with suppress(ValueError):
        if low <= kind(text) <= high:
            return kind(text)
    raise InvalidInput(
        f"recipe: {name} must be a {'whole ' * (kind is int)}number from {low:g} to {high:g}; got {text!r}."
    )


def read_recipe(path: Path) -> dict[str, Any]:
    recipe = read_yaml(path)
    if not isinstance(recipe, dict):
        raise InvalidInput(f"{path}: expected settings such as 'epochs: 20'.")
    return recipe


_RANGES = {
    "dimension": (1, 4096),
    "epochs": (0, 100_000),
    "further_epochs": (0, 100_000),
    "patience": (1, 100_000),
    "holdouts": (0, 10),
    "batch_size": (1, 2**17),
    "negatives": (1, 2**16),
    "frequent_negatives": (0, 0.95),
    "dropout": (0, 0.9),
    "initial_scale": (1e-9, 1e30),
}

# Dot products are more disturbed by sampling than distances are, so they get more negatives per example.
_PRODUCTS: dict[str, Any] = {"batch_size": 512, "negatives": 1024, "penalty": 0.02}
DEFAULTS = {
    "transe": GradientSettings("transe", initial_scale=0.05, learning_rate=0.2),
    "rotate": GradientSettings("rotate", initial_scale=0.05, dimension=128, batch_size=256),
    "distmult": GradientSettings("distmult", **_PRODUCTS),
    "complex": GradientSettings("complex", dimension=128, **_PRODUCTS),
    "cp": GradientSettings("cp", **_PRODUCTS),
}
