"""Slots: an entity and a relation that it could have an edge of."""

from dataclasses import dataclass

import numpy as np

from edgewise.graph.graph import Graph

DAY = 86_400


@dataclass(frozen=True)
class Slots:
    """One relation's slots, as arrays over all entities."""

    held: np.ndarray  # the entity is of a kind that has this slot
    edges: np.ndarray  # how many documented edges fill it
    required: np.ndarray
    pending: np.ndarray  # empty, but the decision is still open or young

    @property
    def empty(self) -> np.ndarray:
        """Slots that have had their time and are still empty."""
        return self.held & (self.edges == 0) & ~self.pending


def find_slots(graph: Graph, relation: int) -> Slots:
    rule, edges = graph.rules[relation], slot_edges(graph, relation)
    held = _holders(graph, relation) | (edges > 0)
    required = held & (_linked_to(graph, rule.required) if isinstance(rule.required, tuple) else rule.required)
    return Slots(held, edges, required, held & (edges == 0) & unsettled(graph, relation))


def slot_edges(graph: Graph, relation: int) -> np.ndarray:
    edges = graph.degrees(relation)
    return edges + graph.degrees(graph.vocabulary.reverse(relation)) if graph.rules[relation].symmetric else edges


def unsettled(graph: Graph, relation: int) -> np.ndarray:
    """Entities that the policy counts as still open or young. Age is taken at the graph's latest time."""
    rule = graph.rules[relation]
    waiting = np.zeros(graph.size, bool)
    if rule.closed_by:
        waiting |= graph.degrees(graph.vocabulary.relation(rule.closed_by)) == 0
    if rule.pending_days and graph.timed:
        waiting |= first_times(graph) > np.nanmax(graph.times) - rule.pending_days * DAY
    return waiting


def first_times(graph: Graph) -> np.ndarray:
    """When each entity first appears, or NaN."""
    times = np.full(graph.size, np.nan)
    for side in (0, 2):
        np.fmin.at(times, graph.triples[:, side], graph.times)
    return times


def _holders(graph: Graph, relation: int) -> np.ndarray:
    words = graph.vocabulary
    fits = words.pool(words.reverse(relation)).places >= 0
    if "" not in words.type_names:
        return fits
    # Without a type, an entity counts if it has a relation that this one's heads commonly have too.
    # Otherwise every agent would be audited for its own missing approval.
    heads, relations = graph.triples[:, 0], graph.triples[:, 1]
    filled = graph.degrees(relation) > 0
    first = np.r_[True, (heads[1:] != heads[:-1]) | (relations[1:] != relations[:-1])]
    shared = np.bincount(relations[first], filled[heads[first]], graph.relation_count)
    alike = np.zeros(graph.size, bool)
    alike[heads[(shared >= max(1, 0.05 * filled.sum()))[relations]]] = True
    return fits & (alike | (words.types != list(words.type_names).index("")))


def _linked_to(graph: Graph, labels: tuple[str, ...]) -> np.ndarray:
    index = graph.vocabulary.entity_index
    linked = np.zeros(graph.size, bool)
    linked[graph.triples[np.isin(graph.triples[:, 2], [index[x] for x in labels if x in index]), 0]] = True
    return linked
