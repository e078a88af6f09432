"""Embedding models: a query vector times an entity matrix, on ONNX Runtime."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import onnxruntime

from edgewise.scorers.scorer import Scorer

_SCAN = """
<ir_version: 9, opset_import: ["" : 18]>
scan (float[batch, width] queries, float[rows, columns] table) => (float[batch, pool] scores) {{
    scores = Gemm <transB = {transposed}> (queries, table)
}}
"""


@cache
def _session(entity_rows: bool) -> Any:
    from onnx import parser

    options = onnxruntime.SessionOptions()
    # Callers run queries side by side, which beats splitting one small product between cores.
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    model = parser.parse_model(_SCAN.format(transposed=int(entity_rows))).SerializeToString()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True, eq=False)
class CP(Scorer):
    """score(h, r, t) = Σ heads[h] · relations[r] · tails[t]"""

    heads: np.ndarray  # (entities, rank)
    relations: np.ndarray  # (relations, rank)
    tails: np.ndarray  # (entities, rank)
    _tables: dict[tuple[bool, int], np.ndarray] = field(default_factory=dict, repr=False)

    kind = "cp"

    def sweep(self, step: int, anchors: np.ndarray) -> np.ndarray:
        pool = self.graph.vocabulary.pool(step).entities
        # A batch reads the factor in place. A lone query is a third faster on a copy with one column per entity.
        in_place = len(anchors) > 1 and pool[-1] - pool[0] == len(pool) - 1
        key = (step < len(self.relations), id(pool))
        if not in_place and key not in self._tables:
            self._tables[key] = np.ascontiguousarray(self._far(step)[pool].T)
        table = self._far(step)[pool[0] : pool[-1] + 1] if in_place else self._tables[key]
        return _session(bool(in_place)).run(["scores"], {"queries": self._queries(step, anchors), "table": table})[0]

    def score(self, step: int, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.vecdot(self._queries(step, anchors), self._far(step)[others])

    def _queries(self, step: int, anchors: np.ndarray) -> np.ndarray:
        near = self.heads if step < len(self.relations) else self.tails
        return near[anchors] * self.relations[step % len(self.relations)]

    def _far(self, step: int) -> np.ndarray:
        return self.tails if step < len(self.relations) else self.heads

    def components(self, count: int = 5) -> list[dict[str, Any]]:
        """Each component as a pattern: its leading heads, relations and tails, strongest component first."""
        words = self.graph.vocabulary
        sides = {
            "heads": (self.heads, words.entities),
            "relations": (self.relations, words.relations),
            "tails": (self.tails, words.entities),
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
