"""Compile the kernels and build the indexes, so that no caller waits for them."""

from edgewise.engine.operations import OPERATIONS
from edgewise.governance import refitting
from edgewise.graph.live import LiveGraph
from edgewise.journal.live import Live
from edgewise.scorers import folding
from edgewise.scorers.fused import Fused


def warm_up(live: Live) -> None:
    graph, competence = live.release.graph, live.predictor.competence
    head, relation, tail = graph.triples[0].tolist()
    labels, name = graph.vocabulary.entities, graph.vocabulary.relations[relation]
    ends = [{"head": labels[head], "relation": name}, {"tail": labels[tail], "relation": name}]
    OPERATIONS["predict"](live, {"queries": ends, "reasons": True, "k": 1})
    OPERATIONS["predict"](live, {"queries": ends * 4, "k": 1})
    OPERATIONS["score"](live, {"triples": [ends[0] | ends[1]]})
    OPERATIONS["classify"](live, {"triples": ends[:1]})
    if competence:
        OPERATIONS["compscore"](live, {"queries": [{"agent": competence.agent_labels[0], "contexts": []}]})
        OPERATIONS["route"](live, {"queries": [{"contexts": []}, {"contexts": [], "zones": [""]}]})
    LiveGraph.compile()
    if isinstance(live.scorer, Fused):
        live.scorer.by_precedent(relation, head, live.scorer.sweep(relation, graph.triples[:1, 0].copy())[0])
    folding.compile_kernels(graph.adjacency)
    if competence:
        refitting.compile_kernels()
