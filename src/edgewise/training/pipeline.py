"""From a graph to a calibrated release."""

import logging
from collections.abc import Sequence
from typing import Any

from threadpoolctl import threadpool_limits

from edgewise.calibration.calibration import (
    MIN_HELD_OUT,
    Holdout,
    Observability,
    fit_calibration,
    resolve_observability,
)
from edgewise.graph.graph import Graph
from edgewise.release.release import Release
from edgewise.scorers.fused import Fused
from edgewise.training.candidates import candidate_report
from edgewise.training.evaluation import two_sided_metrics
from edgewise.training.holdout import measure_holdout
from edgewise.training.models import Job, RecipeMaker, fit_model, recipe_for

log = logging.getLogger(__name__)


def train_release(
    graph: Graph,
    model: str = "fused",
    *,
    observability: Observability = None,
    missing: str | None = None,
    rank: int | None = None,
    members: Sequence[str] = ("cp",),
    seed: int = 0,
) -> Release:
    """`missing` applies to the relations that `observability` names or, if it names none, to all."""
    named = [relation for relation in resolve_observability(graph, observability) if relation is not None]
    if missing:
        relations = [graph.vocabulary.relations[relation] for relation in named] or graph.vocabulary.relations
        graph = graph.with_policy(graph.policy.updated({x: {"missing": missing} for x in relations}, "--missing"))
    release = fit_release(recipe_for(model), Job(graph, seed, rank, tuple(members), tuple(named)))
    return release.recalibrated(observability, 1)


def fit_release(recipe: RecipeMaker, job: Job) -> Release:
    """A release whose observabilities are still to be stated."""
    # The kernels run side by side in threads of their own, which BLAS threads would only compete with.
    with threadpool_limits(1, "blas"):
        fitted = fit_model(recipe, job)
        log.info("Scoring held-out edges against the undocumented candidates")
        holdout = measure_holdout(fitted.scorer, fitted.rotations, job.sampler, job.seed)
        fused = [(scorer, held) for scorer, held in fitted.rotations if isinstance(scorer, Fused)]
        training = {
            "data_digest": job.graph.digest,
            "settings": {"seed": job.seed, **fitted.settings},
            "metrics": _metrics(job.graph, holdout),
            "candidates": candidate_report(fused, job.sampler, job.seed) if fused else {},
        }
    return Release(fitted.scorer, fit_calibration(job.graph, holdout), holdout, training)


def _metrics(graph: Graph, holdout: Holdout) -> dict[str, Any]:
    if not len(holdout.ranks):
        return {}
    precisions = {
        graph.vocabulary.relations[relation]: tally.average_precision
        for relation, tally in holdout.edges.items()
        if tally.held.sum() >= MIN_HELD_OUT
    }
    return two_sided_metrics(holdout.ranks) | {"average_precision": precisions}
