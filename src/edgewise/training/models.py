"""Each kind of model as a plan: choose settings once, then fit the graph and its hold-outs with them."""

import logging
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from edgewise.errors import InvalidInput
from edgewise.graph.graph import Graph
from edgewise.graph.splits import split
from edgewise.scorers.fused import Fused
from edgewise.scorers.paths import Closure, Paths
from edgewise.scorers.scorer import Scorer
from edgewise.threads import parallel_map
from edgewise.training.combining import GROUPS, fit_forests, no_forests
from edgewise.training.cp import CPSettings, choose_cp
from edgewise.training.gradient.plan import plan_gradient
from edgewise.training.gradient.settings import DEFAULTS
from edgewise.training.holdout import Rotation
from edgewise.training.jobs import MAX_ROTATIONS, Job, Plan, Planner
from edgewise.training.patterns import fit_paths
from edgewise.training.sampling import Sampler
from edgewise.training.ultra.plan import plan_ultra

log = logging.getLogger(__name__)

ROTATED_EDGES = 4_000_000  # rotations × edges stays under this, down to one rotation
MEMBER_RANK = 40


@dataclass(frozen=True)
class Fitted:
    scorer: Scorer
    rotations: list[Rotation]
    settings: dict[str, Any]
    sampler: Sampler
    restart: dict[str, np.ndarray] = field(default_factory=dict)


def _cp(job: Job, member: bool) -> Plan:
    if member:
        # The trees make up for a member's settings, so a search would only cost time.
        settings = replace(CPSettings.usual(job.graph, job.rank or MEMBER_RANK), iterations=12)
    else:
        settings = choose_cp(job.graph, job.folds >= 18, job.sampler, job.seed, job.rank)
    return Plan(lambda graph: settings.fit(graph, job.seed), asdict(settings))


def _paths(job: Job, member: bool) -> Plan:
    log.info("Learning path patterns")
    learnt = fit_paths(job.graph, job.folds >= MAX_ROTATIONS, job.sampler, job.seed)
    settings = {"patterns": int((learnt.patterns[:, :, 0] >= 0).sum())}
    return Plan(lambda graph: Paths(graph, learnt.patterns, learnt.weights), settings)


def _closure(job: Job, member: bool) -> Plan:
    if not any(rule.symmetric or rule.transitive for rule in job.graph.rules):
        raise InvalidInput("closure needs a relation that policy.yaml declares symmetric or transitive.")
    return Plan(Closure.of)


def _fused(job: Job, member: bool) -> Plan:
    """Without its trees, which need the rotations."""
    if member:
        raise InvalidInput("fused can't be its own member.")
    planners = {kind: planner_for(kind) for kind in job.members if kind != "paths"}
    members = {kind: planner(job, True) for kind, planner in planners.items()}
    paths, routes = _paths(job, True), np.full((2 * job.graph.relation_count, GROUPS), -1, np.int32)

    def fit(graph: Graph) -> Fused:
        return Fused(graph, paths.fit(graph), tuple(x.fit(graph) for x in members.values()), no_forests(), routes)

    settings = {f"{kind}.{key}": value for kind, x in members.items() for key, value in x.settings.items()}
    return Plan(
        fit,
        {"members": ",".join(["paths", *members]), **paths.settings, **settings},
        min(x.rotations for x in (paths, *members.values())),
        any(x.threaded for x in members.values()),
        {name: array for x in members.values() for name, array in x.restart.items()},
        min(x.effort for x in (paths, *members.values())),
    )


GRADIENT_KINDS = {"cp_gradient" if kind == "cp" else kind: kind for kind in DEFAULTS}
PLANNERS: dict[str, Planner] = {"fused": _fused, "cp": _cp, "paths": _paths, "closure": _closure, "ultra": plan_ultra}
PLANNERS |= {name: partial(plan_gradient, kind) for name, kind in GRADIENT_KINDS.items()}


def planner_for(kind: str) -> Planner:
    if kind not in PLANNERS:
        raise InvalidInput(f"There is no model {kind!r}. Choose from {', '.join(PLANNERS)}.")
    return PLANNERS[kind]


def fit_model(planner: Planner, job: Job) -> Fitted:
    graph, plan = job.graph, planner(job, False)
    count = int(np.clip(ROTATED_EDGES // len(graph.triples), 1, plan.rotations))

    def rotate(fold: int) -> Rotation:
        rest, held = split(graph, job.folds == fold)
        return plan.fit(rest), held

    log.info("Fitting without each of %d hold-outs of 5%%, then on all edges", count)
    rotations = []
    for rotation in (map if plan.threaded or count == 1 else parallel_map)(rotate, range(count)):
        rotations.append(rotation)
        if len(rotations) % 5 == 0:
            log.info("Hold-out %d of %d", len(rotations), count)
    scorer, sampler = plan.fit(graph), Sampler(graph, job.named, plan.effort)
    if isinstance(scorer, Fused):
        log.info("Fitting the combining trees")
        bare = [(x, held) for x, held in rotations if isinstance(x, Fused)]
        forests, routes = fit_forests(graph, bare, sampler, job.seed)
        scorer = replace(scorer, forests=forests, routes=routes)
        rotations = [(replace(x, forests=forests, routes=routes), held) for x, held in bare]
    return Fitted(
        scorer, rotations, plan.settings | {"rotations": count, "effort": round(plan.effort, 4)}, sampler, plan.restart
    )
