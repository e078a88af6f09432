"""Entries applied to a graph, one at a time and in order, so that the result doesn't depend on their batching."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from edgewise.governance.refitting import LiveCompetence
from edgewise.governance.verdicts import CONFIRMED, REJECTED, SLOT, Key, Verdict, Verdicts, fact
from edgewise.graph.graph import Graph
from edgewise.graph.live import LiveGraph
from edgewise.journal.entries import EDGE, ENTITY, RETRACTION, SAMPLE, Entry
from edgewise.scorers.scorer import Scorer


class Replay:
    """The graph already holds the edges up to the position `included`. A scorer and competence follow if set."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.included, self.position = LiveGraph(graph), 0, 0
        self.scorer: Scorer | None = None
        self.competence: LiveCompetence | None = None
        self.verdicts, self.skipped, self.changes = Verdicts(), 0, 0
        self.samples: dict[int, tuple[str, dict[Key, float]]] = {}  # by relation: the latest draw, and its lifts
        words = graph.vocabulary
        self.confirmed: set[Key] = {  # edges that only a verdict documents
            fact(graph, words.entity(head), words.relation(relation), words.entity(tail))
            for head, relation, tail in graph.provenance.confirmed
        }
        self._touched: set[int] = set()

    def apply(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.position > self.position:
                self._apply(entry)
                self.position, self.changes = entry.position, self.changes + 1
        if self.scorer and self._touched:
            self.scorer.refresh(np.array(sorted(self._touched), np.int32))
        self._touched.clear()

    def _apply(self, entry: Entry) -> None:
        words, new = self.graph.vocabulary, entry.position > self.included
        if entry.kind == ENTITY:
            return self._declare(entry.head, entry.detail["type"], entry.detail["zone"])
        if (relation := words.find_relation(entry.relation)) is None:
            self.skipped += 1
            return None
        for label, step in ((entry.head, words.reverse(relation)), (entry.tail, relation)):
            if label and label not in words.entity_index:
                if not new or entry.kind in (RETRACTION, SAMPLE):
                    return None
                # It was in the release that the writer had, and this is another.
                self._declare(label, words.usual_types(step)[0], "")
        edge = (words.entity_index[entry.head], relation, words.entity_index[entry.tail] if entry.tail else SLOT)
        key = fact(self.graph, *edge)
        if entry.kind == SAMPLE:
            if self.samples.get(relation, ("", {}))[0] != entry.detail["draw"]:
                self.samples[relation] = (entry.detail["draw"], {})
            self.samples[relation][1][key] = entry.detail["lift"]
            return None
        if entry.kind == EDGE:
            self._link(edge, entry.detail["time"])
            self.confirmed.discard(key)
        elif entry.kind == RETRACTION:
            self._retract(key, new)
        else:
            self._review(edge, key, entry, new)
        if edge[2] != SLOT and (verdict := self.verdicts.latest.get(key)):
            self.graph.set_rejected(*key, verdict.verdict == REJECTED and not self._documents(key))
        return None

    def _documents(self, edge: Key) -> bool:
        return bool(self.graph.documents(np.array([edge], np.int32))[0])

    def _declare(self, label: str, type_name: str, zone: str) -> None:
        if (entity := self.graph.vocabulary.entity_index.get(label)) is None:
            entity = self.graph.add_entity(label, type_name)
        if zone:
            self.graph.vocabulary.move(entity, zone)
        if self.competence:
            self.competence.declare(entity)
        self._touched.add(entity)

    def _retract(self, key: Key, new: bool) -> None:
        if new:
            self._unlink(key)
        if (verdict := self.verdicts.latest.get(key)) and verdict.verdict == CONFIRMED:
            del self.verdicts.latest[key]

    def _review(self, edge: Key, key: Key, entry: Entry, new: bool) -> None:
        verdict = Verdict(**entry.detail, reviewer=entry.author, time=entry.received, position=entry.position)
        self.verdicts.record(self.graph, key, verdict)
        if new and verdict.verdict == CONFIRMED and not self._documents(edge):
            self._link(edge, None)
            self.confirmed.add(key)
        elif new and verdict.verdict == REJECTED and key in self.confirmed:
            self._unlink(key)

    def _link(self, edge: Key, time: float | None) -> None:
        if self.graph.link(*edge, np.nan if time is None else float(time)):
            self._changed(edge)

    def _unlink(self, key: Key) -> None:
        self.confirmed.discard(key)
        for edge in (key, key[::-1])[: 1 + self.graph.rules[key[1]].symmetric]:
            if self.graph.unlink(*edge):
                self._changed(edge)

    def _changed(self, edge: Key) -> None:
        self._touched.update(edge[::2])
        if self.scorer:
            self.scorer.fold_in(edge[0], edge[2])
        if self.competence:
            self.competence.change(*edge)

    def frozen(self) -> Graph:
        words = self.graph.vocabulary
        confirmed = [(words.entities[h], words.relations[r], words.entities[t]) for h, r, t in sorted(self.confirmed)]
        return replace(self.graph.frozen(), provenance=replace(self.graph.provenance, confirmed=confirmed))
