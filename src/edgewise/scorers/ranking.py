"""From a sweep to its best candidates."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from edgewise.graph.adjacency import Adjacency, segment
from edgewise.graph.graph import Graph
from edgewise.kernels import inner, kernel
from edgewise.scorers.scorer import Scorer


class Top(NamedTuple):
    """Best first, and ties in index order. Only the first `counts[i]` columns of row i are answers."""

    entities: ndarray
    scores: ndarray
    counts: ndarray


class Exclusions(NamedTuple):
    """The answers that queries leave out: those that a reviewer rejected and, if asked, those documented."""

    graph: Graph
    step: int
    anchors: ndarray
    documented: bool
    mirrored: bool = True

    def strike(self, sweep: ndarray) -> None:
        if self.documented:
            strike(self.graph, self.step, self.anchors, sweep, mirrored=self.mirrored)
        if self.graph.rejected:
            sweep[self._replace(documented=False).cells()] = -np.inf

    def cells(self) -> tuple[ndarray, ndarray]:
        """The same entries of the sweep, as rows and places."""
        graph, step, anchors = self[:3]
        pairs = [
            (row, x) for row, anchor in enumerate(anchors.tolist()) for x in graph.rejected.get((step, anchor), ())
        ]
        rows, others = np.array(pairs, np.int64).reshape(-1, 2).T
        if self.documented:
            owners, at = graph.adjacency.runs(anchors)
            steps = graph.adjacency.steps[at]
            along = (steps == step) | (self.mirrored & (steps == mirror_step(graph, step)))
            rows, others = np.r_[rows, owners[along]], np.r_[others, graph.adjacency.others[at[along]]]
        places = graph.vocabulary.pool(step).places[others]
        return rows[places >= 0], places[places >= 0]


def top(scorer: Scorer, step: int, anchors: ndarray, k: int, *, include_documented: bool = False) -> Top:
    exclusions = Exclusions(scorer.graph, step, anchors, not include_documented, not scorer.states_mirrors)
    scores, places = scorer.contenders(step, anchors, k, exclusions)
    if places is None:
        return best(scorer, step, scores, k)
    found = Top(*_best(scores, np.arange(scores.shape[1], dtype=np.int32), k, scorer.floor))
    listed = np.take_along_axis(places, found.entities.clip(0), axis=1)
    return found._replace(entities=scorer.graph.vocabulary.pool(step).entities[listed])


def best(scorer: Scorer, step: int, scores: ndarray, k: int) -> Top:
    return Top(*_best(scores, scorer.graph.vocabulary.pool(step).entities, k, scorer.floor))


def undocumented(scorer: Scorer, step: int, anchors: ndarray) -> ndarray:
    """The sweep, with -inf for each documented or rejected answer."""
    scores = scorer.sweep(step, anchors)
    Exclusions(scorer.graph, step, anchors, True, not scorer.states_mirrors).strike(scores)
    return scores


def strike(graph: Graph, step: int, anchors: ndarray, scores: ndarray, *, mirrored: bool = True) -> None:
    """Take the graph's edges out of a sweep, in place."""
    mirror = mirror_step(graph, step) if mirrored else step
    _strike(graph.adjacency, graph.vocabulary.pool(step).places, step, mirror, anchors, scores)


def mirror_step(graph: Graph, step: int) -> int:
    """The step whose edges state the same facts: the reverse if the relation is symmetric, else itself."""
    return graph.vocabulary.reverse(step) if graph.rules[step % graph.relation_count].symmetric else step


@inner
def fill_answers(adjacency: Adjacency, places: ndarray, step: int, mirror: int, anchor: int, row: ndarray) -> None:
    for direction in (step, mirror):
        start, stop = segment(adjacency, anchor, direction)
        for at in range(start, stop):
            if places[adjacency.others[at]] >= 0:
                row[places[adjacency.others[at]]] = -np.inf


@kernel
def _strike(adjacency: Adjacency, places: ndarray, step: int, mirror: int, anchors: ndarray, scores: ndarray) -> None:
    for query in range(len(anchors)):
        fill_answers(adjacency, places, step, mirror, anchors[query], scores[query])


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
