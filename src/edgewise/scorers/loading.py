"""A scorer from its kind and tensors."""

import numpy as np

from edgewise.errors import BadRelease
from edgewise.graph.graph import Graph
from edgewise.scorers.embedding import Embedding
from edgewise.scorers.forest import Forests
from edgewise.scorers.fused import Fused
from edgewise.scorers.geometry import GEOMETRIES
from edgewise.scorers.paths import Closure, Paths
from edgewise.scorers.scorer import Scorer
from edgewise.scorers.ultra.scorer import Ultra


def load_scorer(kind: str, graph: Graph, tensors: dict[str, np.ndarray], device: str | None = None) -> Scorer:
    def under(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}

    if kind == "fused":
        parts = sorted({(int(name.split(".")[0]), name.split(".")[1]) for name in under("parts.")})
        paths, *members = (load_scorer(part, graph, under(f"parts.{index}.{part}."), device) for index, part in parts)
        assert isinstance(paths, Paths)
        return Fused(
            graph,
            paths,
            tuple(members),
            Forests(**under("forests.")),
            tensors["routes"],
            device=device if members else None,
        )
    if kind in GEOMETRIES:
        return Embedding(graph, kind, device=device, **tensors)  # type: ignore[arg-type]
    if kind == Ultra.kind:
        return Ultra(graph, tensors, device=device)
    for scorer in (Paths, Closure):
        if scorer.kind == kind:
            return scorer(graph, **tensors)  # type: ignore[arg-type]
    raise BadRelease(f"This version of edgewise has no model {kind!r}. Upgrade it.")
