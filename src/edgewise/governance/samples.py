"""A seeded sample of a relation's undocumented candidates, for people to review."""

import numpy as np

from edgewise.errors import InvalidInput
from edgewise.governance.completion import Cut, edges_above
from edgewise.governance.gaps import Predictor
from edgewise.governance.ordering import Found
from edgewise.graph.graph import mix
from edgewise.graph.splits import uniform
from edgewise.scorers.ranking import undocumented
from edgewise.threads import parallel_map

MIN_LIFT = 0.02  # below it, a verdict would cost a reviewer's time and tell next to nothing
SIZES = (50, 10_000)


def draw_sample(predictor: Predictor, relation: int, size: int, seed: int) -> tuple[Found, np.ndarray]:
    """Edges drawn in proportion to their lift, and those lifts. The draw doesn't depend on the observability."""
    scorer, words = predictor.scorer, predictor.graph.vocabulary
    if not SIZES[0] <= size <= SIZES[1]:
        raise InvalidInput(f"A sample holds from {SIZES[0]} to {SIZES[1]:,} edges; got {size}.")
    if (curve := predictor.calibration.relations[relation].curve) is None:
        raise InvalidInput(f"{words.relations[relation]} can't be sampled: {predictor.why_no_probability(relation)}.")
    heads, cut = predictor.open_heads(relation), Cut(curve.score_below(MIN_LIFT))

    def first(found: Found) -> Found:
        """Each candidate waits an exponential time at the rate of its lift, and the earliest are drawn."""
        draws = uniform(mix(words.entity_hashes[found.heads]) ^ words.entity_hashes[found.tails], seed + 2**40)
        return found.take(np.argsort(-np.log1p(-draws) / curve(found.scores), kind="stable")[:size])

    def search(batch: slice) -> Found:
        found = edges_above(predictor, relation, heads[batch], undocumented(scorer, relation, heads[batch]), cut)
        return first(found.take(curve(found.scores) >= MIN_LIFT))

    found = Found.join([])
    for part in parallel_map(search, scorer.batches(relation, len(heads))):
        found = first(Found.join([found, part]))
    if len(found.heads) < SIZES[0]:
        raise InvalidInput(f"Only {len(found.heads)} candidates of {words.relations[relation]} are worth reviewing.")
    return found, curve(found.scores)
