"""What a training run is asked for, and what a kind of model gives back.

Edges fall into 20 folds. The last five choose settings and path patterns. Some or all of the first 15 are held
out in turn, so calibration doesn't count an edge that such a choice was tuned on.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from edgewise.errors import InvalidInput
from edgewise.graph.graph import Graph
from edgewise.graph.splits import FOLDS, edge_folds
from edgewise.release.release import Release
from edgewise.training.sampling import Sampler

MAX_ROTATIONS = 15
HELD_OUT_WANTED = 3000
MAX_RANK = 1024
MAX_BATCHES = 1_000_000


@dataclass(frozen=True)
class Job:
    graph: Graph
    seed: int = 0
    rank: int | None = None
    members: tuple[str, ...] = ("cp",)
    named: tuple[int, ...] = ()  # relations whose observability was stated by name
    recipe: Mapping[str, Any] = field(default_factory=dict)  # for the gradient trainer, as are the next two
    device: str = "auto"
    warm_start: Release | None = None
    checkpoint: str | None = None  # for ULTRA, as are the next two
    fine_tune: bool = False
    fine_tune_batches: int = 0  # by default, as many as take some minutes

    def __post_init__(self) -> None:
        if self.rank is not None and not 1 <= self.rank <= MAX_RANK:
            raise InvalidInput(f"rank must be from 1 to {MAX_RANK}; got {self.rank}.")
        if not 0 <= self.fine_tune_batches <= MAX_BATCHES:
            raise InvalidInput(f"Fine-tuning takes up to {MAX_BATCHES:,} batches; got {self.fine_tune_batches}.")
        if self.seed < 0:
            raise InvalidInput(f"seed must be 0 or more; got {self.seed}.")

    @cached_property
    def folds(self) -> np.ndarray:
        return edge_folds(self.graph, self.seed)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.graph, self.named)

    def holdouts_wanted(self, most: int) -> int:
        """How many folds hold enough edges to calibrate the watched relations."""
        watched = int(self.sampler.watched[self.graph.triples[:, 1]].sum()) or len(self.graph.triples)
        return min(most, math.ceil(HELD_OUT_WANTED * FOLDS / watched))


@dataclass(frozen=True)
class Plan:
    """A model with its settings chosen. `fit` takes the job's graph less one of the first folds, and lastly whole."""

    fit: Callable[[Graph], Any]
    settings: dict[str, Any] = field(default_factory=dict)
    rotations: int = MAX_ROTATIONS  # how many folds it can have held out
    threaded: bool = False  # one fit already uses every core
    restart: dict[str, np.ndarray] = field(default_factory=dict)  # what a later run can start from
    effort: float = 1.0  # the share of calibration's usual queries that its scorer can afford


Planner = Callable[[Job, bool], Plan]  # the flag says whether it is for a member of fused
