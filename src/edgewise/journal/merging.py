"""The graph that training sees: the user's file, with the journal on top."""

import logging

from edgewise.graph.building import build_graph
from edgewise.graph.graph import Graph
from edgewise.journal.replay import Replay
from edgewise.journal.store import Journal

log = logging.getLogger(__name__)


def with_journal(graph: Graph, journal: Journal) -> tuple[Graph, tuple[int, str | None]]:
    """The merged graph, and the position and stamp of the last entry in it."""
    if not (position := journal.position()):
        return graph, (0, None)
    replay = Replay(graph)
    for page in journal.read(0, position):
        replay.apply(page)
    if replay.skipped:
        log.warning("Left out %s journal entries whose relation this graph lacks.", f"{replay.skipped:,}")
    merged = replay.frozen()
    words = merged.vocabulary
    log.info("With the journal up to entry %s: %r", f"{position:,}", merged)
    # Built anew, so that indices and candidate types are as if one file had held it all.
    graph = build_graph(
        *words.labelled(merged.triples).values(),
        times=merged.times,
        entities=(
            words.entities,
            [words.type_names[x] for x in words.types],
            [words.zone_names[x] for x in words.zones],
        ),
        policy=merged.policy,
        provenance=merged.provenance,
    )
    return graph, (position, journal.stamp(position))
