"""Filtered ranking metrics: both directions, ties at their mean rank."""

from typing import Any

import numpy as np

from edgewise.errors import InvalidInput
from edgewise.graph.graph import Graph
from edgewise.graph.splits import check_held_out
from edgewise.scorers.ranking import strike
from edgewise.scorers.scorer import Scorer
from edgewise.threads import parallel_map


def evaluate(scorer: Scorer, test: np.ndarray, filters: list[np.ndarray]) -> dict[str, Any]:
    """Rank test triples among all that are not known. An index of -1 marks a label unseen in training."""
    graph = scorer.graph
    seen = (test >= 0).all(axis=1)
    if not seen.any():
        raise InvalidInput("No test triple can be ranked: each names an entity or relation unseen in training.")
    triples = np.unique(test[seen], axis=0)
    check_held_out(graph, triples)
    known = graph.with_edges(np.concatenate([triples, *(rows[(rows >= 0).all(axis=1)] for rows in filters)]))
    ranks, unseen = rank_edges(scorer, triples, known), int((~seen).sum())
    return {
        **rank_metrics(ranks),
        "tail": rank_metrics(ranks[:, 0]),
        "head": rank_metrics(ranks[:, 1]),
        "triples": len(triples),
        "unseen": unseen,
        "mrr_counting_unseen": float(np.sum(1 / ranks)) / (ranks.size + 2 * unseen),
        "reverse_documented": int(graph.lists(triples[:, ::-1]).sum()),
    }


def rank_metrics(ranks: np.ndarray) -> dict[str, float]:
    hits = {f"hits_at_{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), **hits, "mean_rank": float(np.mean(ranks))}


def two_sided_metrics(ranks: np.ndarray) -> dict[str, float]:
    """Over both sides, and with the prefix `tail_` over tails alone."""
    return rank_metrics(ranks) | {f"tail_{name}": x for name, x in rank_metrics(ranks[:, 0]).items()}


def rank_edges(scorer: Scorer, triples: np.ndarray, known: Graph, sides: int = 2) -> np.ndarray:
    """(triples, sides): the rank of each tail, then of each head. `known` must hold the triples themselves."""
    ranks = np.empty((len(triples), sides))

    def rank_batch(job: tuple[int, np.ndarray]) -> None:
        step, rows = job
        side = int(step >= known.relation_count)
        anchors, answers = triples[rows, 2 * side], triples[rows, 2 - 2 * side]
        ranks[rows, side] = _rank_answers(scorer, known, step, anchors, answers)

    jobs = []
    for relation in np.unique(triples[:, 1]).tolist():
        rows = np.flatnonzero(triples[:, 1] == relation)
        for step, near in ((relation, 0), (relation + known.relation_count, 2))[:sides]:
            rows = rows[np.argsort(triples[rows, near], kind="stable")]
            jobs += [(step, rows[batch]) for batch in scorer.batches(step, len(rows))]
    list(parallel_map(rank_batch, jobs))
    return ranks


def _rank_answers(scorer: Scorer, known: Graph, step: int, anchors: np.ndarray, answers: np.ndarray) -> np.ndarray:
    distinct, rows = np.unique(anchors, return_inverse=True)
    sweep = scorer.sweep(step, distinct)
    places = known.vocabulary.pool(step).places[answers]
    scores = sweep[rows, places]
    strike(known, step, distinct, sweep)
    rivals = sweep[rows]
    ranks = 1 + (_count(rivals > scores[:, None]) + _count(rivals >= scores[:, None])) / 2
    # An answer whose type never fitted in training is never proposed, so it ranks last.
    return np.where(places >= 0, ranks, known.size)


def _count(marks: np.ndarray) -> np.ndarray:
    return np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1)
