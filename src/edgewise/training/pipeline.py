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
    state_observability,
)
from edgewise.graph.graph import Graph
from edgewise.release.release import Release
from edgewise.scorers.fused import Fused
from edgewise.training.candidates import candidate_report
from edgewise.training.evaluation import rank_metrics
from edgewise.training.holdout import measure_holdout
from edgewise.training.models import Job, fit_model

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
        graph = graph.with_policy(
            graph.policy.updated({x: {"missing": missing} for x in relations}, "--missing")
        )
    job = Job(graph, seed, rank, tuple(members), tuple(named))
    # The kernels run side by side in threads of their own, which BLAS threads would only compete with.
    with threadpool_limits(1, "blas"):
        fitted = fit_model(model, job)
        log.info("Scoring held-out edges against the undocumented candidates")
        holdout = measure_holdout(fitted.scorer, fitted.rotations, job.sampler, seed)
        fused = [(scorer, held) for scorer, held in fitted.rotations if isinstance(scorer, Fused)]
        training = {
            "data_digest": graph.digest,
            "settings": {"seed": seed, **fitted.settings},
            "metrics": _metrics(graph, holdout),
            "candidates": candidate_report(fused, job.sampler, seed) if fused else {},
        }
    return Release(
        fitted.scorer,
        state_observability(fit_calibration(graph, holdout), graph, observability),
        holdout,
        training,
    )


def _metrics(graph: Graph, holdout: Holdout) -> dict[str, Any]:
    if not len(holdout.ranks):
        return {}
    precisions = {
        graph.vocabulary.relations[relation]: tally.average_precision
        for relation, tally in holdout.edges.items()
        if tally.held.sum() >= MIN_HELD_OUT
    }
    tails = {f"tail_{name}": value for name, value in rank_metrics(holdout.ranks[:, 0]).items()}
    return rank_metrics(holdout.ranks) | tails | {"average_precision": precisions}
