"""From a sweep to its best candidates."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from edgewise.graph.graph import Graph
from edgewise.kernels import inner, kernel
from edgewise.scorers.scorer import Scorer


class Top(NamedTuple):
    """Best first, and ties in index order. Only the first `counts[i]` columns of row i are answers."""

    entities: ndarray
    scores: ndarray
    counts: ndarray


def top(scorer: Scorer, step: int, anchors: ndarray, k: int, *, include_documented: bool = False) -> Top:
    def exclude(scores: ndarray) -> None:
        if not include_documented:
            strike(scorer.graph, step, anchors, scores, mirrored=not scorer.states_mirrors)

    return best(scorer, step, scorer.contenders(step, anchors, k, exclude), k)


def best(scorer: Scorer, step: int, scores: ndarray, k: int) -> Top:
    return Top(*_best(scores, scorer.graph.vocabulary.pool(step).entities, k, scorer.floor))


def undocumented(scorer: Scorer, step: int, anchors: ndarray) -> ndarray:
    """The sweep, with -inf for each documented answer."""
    scores = scorer.sweep(step, anchors)
    strike(scorer.graph, step, anchors, scores, mirrored=not scorer.states_mirrors)
    return scores


def strike(graph: Graph, step: int, anchors: ndarray, scores: ndarray, *, mirrored: bool = True) -> None:
    """Take the graph's edges out of a sweep, in place."""
    offsets, steps, others, _ = graph.adjacency
    mirror = mirror_step(graph, step) if mirrored else step
    _strike(offsets, steps, others, graph.vocabulary.pool(step).places, step, mirror, anchors, scores)


def mirror_step(graph: Graph, step: int) -> int:
    """The step whose edges state the same facts: the reverse if the relation is symmetric, else itself."""
    return graph.vocabulary.reverse(step) if graph.rules[step % graph.relation_count].symmetric else step


@inner
def segment(offsets: ndarray, steps: ndarray, entity: int, step: int) -> tuple[int, int]:
    """Where an entity's edges along a step lie in the adjacency."""
    start, stop = offsets[entity], offsets[entity + 1]
    start = bisect(steps, start, stop, step)
    return start, bisect(steps, start, stop, step + 1)


@inner
def bisect(values: ndarray, start: int, stop: int, value: float) -> int:
    """The first place in a sorted range that is not below the value."""
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] < value:
            start = middle + 1
        else:
            stop = middle
    return start


@inner
def fill_answers(
    offsets: ndarray,
    steps: ndarray,
    others: ndarray,
    places: ndarray,
    step: int,
    mirror: int,
    anchor: int,
    row: ndarray,
    value: float,
) -> None:
    for direction in (step, mirror):
        start, stop = segment(offsets, steps, anchor, direction)
        for at in range(start, stop):
            if places[others[at]] >= 0:
                row[places[others[at]]] = value


@kernel
def _strike(
    offsets: ndarray,
    steps: ndarray,
    others: ndarray,
    places: ndarray,
    step: int,
    mirror: int,
    anchors: ndarray,
    scores: ndarray,
) -> None:
    for query in range(len(anchors)):
        fill_answers(offsets, steps, others, places, step, mirror, anchors[query], scores[query], -np.inf)


@inner
def _worse(score: float, place: int, other_score: float, other_place: int) -> bool:
    return score < other_score or (score == other_score and place > other_place)


@inner
def _sift(places: ndarray, scores: ndarray, count: int, place: int, score: float) -> None:
    """Replace the root of a heap whose root is its worst entry."""
    at = 0
    while 2 * at + 1 < count:
        child, right = 2 * at + 1, 2 * at + 2
        if right < count and _worse(scores[right], places[right], scores[child], places[child]):
            child = right
        if not _worse(scores[child], places[child], score, place):
            break
        places[at], scores[at] = places[child], scores[child]
        at = child
    places[at], scores[at] = place, score


@inner
def select(row: ndarray, k: int, floor: float, places: ndarray, scores: ndarray) -> int:
    """Write the row's best k places and scores above the floor, best first, and return how many there are."""
    bar = np.float32(floor)
    for at in range(k):
        places[at], scores[at] = -1, bar
    for start in range(0, len(row) if k else 0, 32):
        block, hits = row[start : start + 32], 0
        for at in range(len(block)):
            hits += block[at] > bar
        for at in range(len(block) if hits else 0):
            if block[at] > bar:
                _sift(places, scores, k, start + at, block[at])
                bar = scores[0]
    count = 0
    for last in range(k - 1, -1, -1):
        place, score = places[0], scores[0]
        _sift(places, scores, last, places[last], scores[last])
        places[last], scores[last] = place, score
        count += place >= 0
    return count


@kernel
def _best(sweep: ndarray, pool: ndarray, k: int, floor: float) -> tuple[ndarray, ndarray, ndarray]:
    entities, scores = np.empty((len(sweep), k), np.int32), np.empty((len(sweep), k), np.float32)
    counts = np.empty(len(sweep), np.int32)
    for query in range(len(sweep)):
        counts[query] = select(sweep[query], k, floor, entities[query], scores[query])
        for at in range(counts[query]):
            entities[query, at] = pool[entities[query, at]]
    return entities, scores, counts
