"""ULTRA as a scorer. Its score is the logit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from edgewise.scorers.scorer import Scorer
from edgewise.scorers.ultra.inference import Inference
from edgewise.scorers.ultra.relations import meetings, relation_graph
from edgewise.scorers.ultra.weights import Weights


@dataclass(eq=False)
class Ultra(Scorer):
    weights: Weights

    kind = "ultra"
    lowest = -50.0
    _stale = False

    @property
    def slow(self) -> bool:
        return True

    def tensors(self) -> dict[str, ndarray]:
        return self.weights

    def refresh(self, entities: ndarray) -> None:
        self._stale = True

    @cached_property
    def _met(self) -> ndarray:
        return meetings(self.graph)

    @cached_property
    def _inference(self) -> Any:
        if not self.device:
            return Inference(self.graph, self.weights, relation_graph(self._met))
        from edgewise.scorers.ultra.network import DeviceInference

        return DeviceInference(self.graph, self.weights, relation_graph(self._met), self.device)

    def sweep(self, step: int, anchors: ndarray) -> ndarray:
        if self._stale:
            # Relation states outlive a change that makes no two steps meet or part.
            if np.array_equal(met := meetings(self.graph), self._met):
                self._inference.forget()
            else:
                self._met = met
                vars(self).pop("_inference", None)
            self._stale = False
        distinct, rows = np.unique(anchors, return_inverse=True)
        return self._inference.sweep(step, distinct)[rows]
