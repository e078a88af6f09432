"""Each embedding model as the few lines that build its query vector. Training and serving both call these.

`xp` is numpy or torch. A complex vector is its real parts, then its imaginary parts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


def translate(xp: Any, entities: Any, relations: Any) -> Any:
    return entities + relations


def scale(xp: Any, entities: Any, relations: Any) -> Any:
    return entities * relations


def rotate(xp: Any, entities: Any, relations: Any) -> Any:
    """The complex product, which is a rotation where the relation's entries have length 1."""
    (a, b), (c, d) = halves(entities), halves(relations)
    return xp.concat([a * c - b * d, a * d + b * c], axis=-1)


def halves(vectors: Any) -> tuple[Any, Any]:
    width = vectors.shape[-1] // 2
    return vectors[..., :width], vectors[..., width:]


def conjugate(xp: Any, vectors: Any) -> Any:
    real, imaginary = halves(vectors)
    return xp.concat([real, -imaginary], axis=-1)


@dataclass(frozen=True)
class Geometry:
    query: Callable[[Any, Any, Any], Any]
    norm: int = 0  # the score is minus the distance under this norm, or the dot product for 0

    @property
    def complex(self) -> bool:
        return self.query is rotate

    def undo(self, xp: Any, relations: Any) -> Any:
        """The vectors that lead from tails back to heads, for a model that learnt none."""
        return -relations if self.query is translate else conjugate(xp, relations) if self.complex else relations


GEOMETRIES = {
    "cp": Geometry(scale),
    "distmult": Geometry(scale),
    "complex": Geometry(rotate),
    "transe": Geometry(translate, norm=2),
    "transe_l1": Geometry(translate, norm=1),
    "rotate": Geometry(rotate, norm=2),
}
