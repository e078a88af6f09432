"""Embedding models: a query vector against an entity table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgewise.scorers.geometry import GEOMETRIES
from edgewise.scorers.scans import Table, pair_scores
from edgewise.scorers.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Embedding(Scorer):
    """`relations` has a row per step if inverse relations were learnt, and otherwise a row per relation."""

    kind: str  # type: ignore[misc]
    entities: np.ndarray  # (entities, width)
    relations: np.ndarray
    tails: np.ndarray | None = None  # CP's second table, which stands for entities as tails
    _tables: dict[tuple[int, int], Table] = field(default_factory=dict, repr=False)

    def sweep(self, step: int, anchors: np.ndarray) -> np.ndarray:
        return self._table(step).scan(self._queries(step, anchors))

    def contenders(self, step: int, anchors: np.ndarray, k: int, exclude: Callable[[np.ndarray], None]) -> np.ndarray:
        table = self._table(step)
        if not table.prefers_bounds(len(anchors)):
            return super().contenders(step, anchors, k, exclude)
        queries = self._queries(step, anchors)
        exclude(bounds := table.bounds(queries))
        return table.rescore(queries, bounds, k)

    def score(self, step: int, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        return pair_scores(self._queries(step, anchors), self._ends(step)[1], others, GEOMETRIES[self.kind].norm)

    def _ends(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The tables of a step's anchors and of its answers."""
        tails = self.entities if self.tails is None else self.tails
        return (self.entities, tails) if step < len(self.relations) else (tails, self.entities)

    def _queries(self, step: int, anchors: np.ndarray) -> np.ndarray:
        geometry, relation = GEOMETRIES[self.kind], self.relations[step % len(self.relations)]
        relation = relation if step < len(self.relations) else geometry.undo(np, relation)
        return geometry.query(np, self._ends(step)[0][anchors], relation)

    def _table(self, step: int) -> Table:
        vectors, pool = self._ends(step)[1], self.graph.vocabulary.pool(step).entities
        if (key := (id(vectors), id(pool))) not in self._tables:
            one_block = pool[-1] - pool[0] == len(pool) - 1
            rows = vectors[pool[0] : pool[-1] + 1] if one_block else vectors[pool]
            self._tables[key] = Table(rows, GEOMETRIES[self.kind].norm)
        return self._tables[key]

    def components(self, count: int = 5) -> list[dict[str, Any]]:
        """Each of CP's components as a pattern: its leading heads, relations and tails, strongest component first."""
        words = self.graph.vocabulary
        sides = {
            "heads": (self.entities, words.entities),
            "relations": (self.relations[: len(words.relations)], words.relations),
            "tails": (self._ends(0)[1], words.entities),
        }
        strengths = np.prod([np.linalg.norm(factor, axis=0) for factor, _ in sides.values()], axis=0)
        patterns = []
        for component in np.argsort(-strengths, kind="stable"):
            pattern: dict[str, Any] = {"component": int(component), "strength": float(strengths[component])}
            # Two factors can flip sign together, so heads and tails face their largest entry.
            signs = {side: _sign(sides[side][0][:, component]) for side in ("heads", "tails")}
            signs["relations"] = signs["heads"] * signs["tails"]
            for side, (factor, labels) in sides.items():
                loadings = signs[side] * factor[:, component]
                leading = np.argsort(-loadings, kind="stable")[:count]
                pattern[side] = [labels[at] for at in leading if loadings[at] > 0.2 * np.abs(loadings).max()]
            patterns.append(pattern)
        return patterns


def _sign(loadings: np.ndarray) -> float:
    return float(np.sign(loadings[np.abs(loadings).argmax()]))
