"""Each kind of model as a recipe: choose settings once, then fit any subgraph with them.

Edges fall into 20 folds. The last five choose settings and path patterns. Some or all of the first 15 are held
out in turn, so calibration never counts an edge that a choice was tuned on.
"""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from edgewise.errors import InvalidInput
from edgewise.graph.graph import Graph
from edgewise.graph.splits import edge_folds, split
from edgewise.scorers.fused import Fused
from edgewise.scorers.paths import Closure, Paths
from edgewise.scorers.scorer import Scorer
from edgewise.threads import parallel_map
from edgewise.training.combining import GROUPS, fit_forests, no_forests
from edgewise.training.cp import CPSettings, choose_cp
from edgewise.training.holdout import Rotation
from edgewise.training.patterns import fit_paths
from edgewise.training.sampling import Sampler

log = logging.getLogger(__name__)

MAX_ROTATIONS = 15
ROTATED_EDGES = 4_000_000  # rotations × edges stays under this, down to one rotation
MEMBER_RANK = 40
MAX_RANK = 1024


@dataclass(frozen=True)
class Job:
    graph: Graph
    seed: int = 0
    rank: int | None = None
    members: tuple[str, ...] = ("cp",)
    named: tuple[int, ...] = ()  # relations whose observability was stated by name

    def __post_init__(self) -> None:
        if self.rank is not None and not 1 <= self.rank <= MAX_RANK:
            raise InvalidInput(f"rank must be from 1 to {MAX_RANK}; got {self.rank}.")
        if self.seed < 0:
            raise InvalidInput(f"seed must be 0 or more; got {self.seed}.")

    @cached_property
    def folds(self) -> np.ndarray:
        return edge_folds(self.graph, self.seed)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.graph, self.named)


@dataclass(frozen=True)
class Recipe:
    fit: Callable[[Graph], Any]
    settings: dict[str, Any] = field(default_factory=dict)


RecipeMaker = Callable[[Job, bool], Recipe]  # the flag says whether it is for a member of fused


@dataclass(frozen=True)
class Fitted:
    scorer: Scorer
    rotations: list[Rotation]
    settings: dict[str, Any]


def _cp(job: Job, member: bool) -> Recipe:
    if member:
        # The trees make up for a member's settings, so a search would only cost time.
        settings = replace(CPSettings.usual(job.graph, job.rank or MEMBER_RANK), iterations=12)
    else:
        settings = choose_cp(job.graph, job.folds >= 18, job.sampler, job.seed, job.rank)
    return Recipe(lambda graph: settings.fit(graph, job.seed), asdict(settings))


def _paths(job: Job, member: bool) -> Recipe:
    log.info("Learning path patterns")
    learnt = fit_paths(job.graph, job.folds >= MAX_ROTATIONS, job.sampler, job.seed)
    settings = {"patterns": int((learnt.patterns[:, :, 0] >= 0).sum())}
    return Recipe(lambda graph: Paths(graph, learnt.patterns, learnt.weights), settings)


def _closure(job: Job, member: bool) -> Recipe:
    if not any(rule.symmetric or rule.transitive for rule in job.graph.rules):
        raise InvalidInput("closure needs a relation that policy.yaml declares symmetric or transitive.")
    return Recipe(Closure.of)


def _fused(job: Job, member: bool) -> Recipe:
    """Without its trees, which need the rotations."""
    if member:
        raise InvalidInput("fused can't be its own member.")
    members = {kind: recipe_for(kind)(job, True) for kind in job.members if kind != "paths"}
    paths, routes = _paths(job, True), np.full((2 * job.graph.relation_count, GROUPS), -1, np.int32)

    def fit(graph: Graph) -> Fused:
        return Fused(graph, paths.fit(graph), tuple(x.fit(graph) for x in members.values()), no_forests(), routes)

    settings = {f"{kind}.{key}": value for kind, x in members.items() for key, value in x.settings.items()}
    return Recipe(fit, {"members": ",".join(["paths", *members]), **paths.settings, **settings})


RECIPES: dict[str, RecipeMaker] = {"fused": _fused, "cp": _cp, "paths": _paths, "closure": _closure}


def recipe_for(kind: str) -> RecipeMaker:
    if kind not in RECIPES:
        raise InvalidInput(f"There is no model {kind!r}. Choose from {', '.join(RECIPES)}.")
    return RECIPES[kind]


def fit_model(make_recipe: RecipeMaker, job: Job) -> Fitted:
    graph, recipe = job.graph, make_recipe(job, False)
    count = int(np.clip(ROTATED_EDGES // len(graph.triples), 1, MAX_ROTATIONS))

    def rotate(fold: int) -> Rotation:
        rest, held = split(graph, job.folds == fold)
        return recipe.fit(rest), held

    log.info("Fitting on all edges, and on %d hold-outs of 5%%", count)
    scorer, rotations = recipe.fit(graph), []
    for rotation in (parallel_map if count > 1 else map)(rotate, range(count)):
        rotations.append(rotation)
        if len(rotations) % 5 == 0:
            log.info("Hold-out %d of %d", len(rotations), count)
    if isinstance(scorer, Fused):
        log.info("Fitting the combining trees")
        bare = [(x, held) for x, held in rotations if isinstance(x, Fused)]
        forests, routes = fit_forests(graph, bare, job.sampler, job.seed)
        scorer = replace(scorer, forests=forests, routes=routes)
        rotations = [(replace(x, forests=forests, routes=routes), held) for x, held in bare]
    return Fitted(scorer, rotations, recipe.settings | {"rotations": count})
