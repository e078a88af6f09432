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
    heads: set[int] = field(default_factory=set)  # of every edge and slot that has had a verdict

    def __bool__(self) -> bool:
        return bool(self.latest)

    def record(self, graph: Graph, key: Key, verdict: Verdict) -> None:
        self.latest[key] = verdict
        self.heads.update(key[::2] if graph.rules[key[1]].symmetric else key[:1])

    def copy(self) -> "Verdicts":
        return Verdicts(dict(self.latest), set(self.heads))

    def on(self, graph: Graph, head: int, relation: int, tail: int = SLOT) -> Verdict | None:
        return self.latest.get(fact(graph, head, relation, tail)) if head in self.heads else None

    def rules_out(self, graph: Graph, head: int, relation: int, tail: int) -> bool:
        """A reviewer rejected this edge, or found that its whole slot was skipped."""
        said = (self.on(graph, head, relation, tail), self.on(graph, head, relation))
        return any(x and x.verdict in (REJECTED, "skipped") for x in said)

    def having(self, verdict: str, relation: int) -> dict[Key, Verdict]:
        return {key: x for key, x in self.latest.items() if key[1] == relation and x.verdict == verdict}
