"""ULTRA as a plan. A hold-out needs no fit: its edges only leave the graph that carries the messages."""

from typing import Any

from edgewise.devices import pick_device
from edgewise.errors import require_train_extra
from edgewise.graph.graph import Graph
from edgewise.scorers.ultra.relations import meetings
from edgewise.scorers.ultra.scorer import Ultra
from edgewise.training.jobs import MAX_ROTATIONS, Job, Plan
from edgewise.training.ultra.checkpoint import read_checkpoint

MAX_TUNED_HOLDOUTS = 6
# Calibration's usual queries are all made up to this much work per query, and fewer beyond it.
AFFORDABLE_WORK = 2500
CUDA_GAIN = 20


def work(graph: Graph) -> float:
    """A query's cost, in node updates per layer. About 25 edges cost as much as one."""
    return graph.size + len(graph.triples) / 25


def plan_ultra(job: Job, member: bool) -> Plan:
    meetings(job.graph)  # refuses a graph with too many relations before any other work
    checkpoint, device = read_checkpoint(job.checkpoint), pick_device(job.device)
    weights, rotations = checkpoint.weights, job.holdouts_wanted(MAX_TUNED_HOLDOUTS if job.fine_tune else MAX_ROTATIONS)
    settings: dict[str, Any] = checkpoint.record() | {"fine_tuned": job.fine_tune}
    if job.fine_tune:
        require_train_extra("torch_geometric", "Fine-tuning ULTRA")
        from edgewise.training.ultra.tuning import fine_tune

        weights, tuning = fine_tune(job, weights, rotations, device)
        settings |= tuning
    effort = min(1.0, AFFORDABLE_WORK * (CUDA_GAIN if device else 1) / work(job.graph))
    return Plan(lambda graph: Ultra(graph, weights, device=device), settings, rotations, effort=effort)
