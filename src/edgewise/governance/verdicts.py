"""What people have said about edges and slots."""

from dataclasses import dataclass, field
from typing import NamedTuple

from edgewise.graph.graph import Graph

CONFIRMED, REJECTED = EDGE_VERDICTS = ("confirmed", "rejected")
# A slot's verdict, as the class and the probability that it settles.
SLOT_VERDICTS = {
    "unrecorded": ("documentation_failure", 1.0),
    "skipped": ("process_failure", 0.0),
    "not_required": ("not_required", None),
}
SLOT = -1  # in place of a tail

Key = tuple[int, int, int]


class Verdict(NamedTuple):
    verdict: str
    reviewer: str
    note: str | None
    version: int | None  # the release that was shown
    probability: float | None  # and what it stated
    time: str
    position: int


def fact(graph: Graph, head: int, relation: int, tail: int) -> Key:
    """Both directions of a symmetric edge are one fact."""
    mirrored = graph.rules[relation].symmetric and 0 <= tail < head
    return (tail, relation, head) if mirrored else (head, relation, tail)


@dataclass
class Verdicts:
    """The latest for each edge and slot."""

    latest: dict[Key, Verdict] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.latest)

    def on(self, graph: Graph, head: int, relation: int, tail: int = SLOT) -> Verdict | None:
        return self.latest.get(fact(graph, head, relation, tail)) if self.latest else None

    def rules_out(self, graph: Graph, head: int, relation: int, tail: int) -> bool:
        """A reviewer rejected this edge, or found that its whole slot was skipped."""
        said = (self.on(graph, head, relation, tail), self.on(graph, head, relation))
        return any(x and x.verdict in (REJECTED, "skipped") for x in said)

    def having(self, verdict: str, relation: int) -> dict[Key, Verdict]:
        return {key: x for key, x in self.latest.items() if key[1] == relation and x.verdict == verdict}
