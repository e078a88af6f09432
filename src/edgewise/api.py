"""The Python API. The command line calls the same functions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgewise.calibration.calibration import Observability
from edgewise.engine.competence import competence_model
from edgewise.engine.operations import OPERATIONS
from edgewise.errors import EdgewiseError, InvalidInput
from edgewise.governance.audit import SCHEMA as AUDIT_SCHEMA
from edgewise.governance.audit import run_audit
from edgewise.governance.completion import plan_completion
from edgewise.governance.inferred import FORMATS, describe, write_inferred
from edgewise.governance.report import write_audit_report, write_competence_report
from edgewise.graph.graph import Graph
from edgewise.graph.reading import read_graph, read_triples
from edgewise.graph.writers import TABLE_FORMATS, output_format, write_columns, write_table
from edgewise.registry import promotion
from edgewise.registry.fetching import fetch
from edgewise.registry.registering import check_registrable, next_calibration, register
from edgewise.release.release import Release
from edgewise.scorers.embedding import Embedding
from edgewise.training.evaluation import evaluate
from edgewise.training.gradient.settings import read_recipe

PathLike = str | os.PathLike[str]


def train(
    graph: Graph | PathLike,
    *,
    name: str,
    model: str = "fused",
    observability: Observability = None,
    missing: str | None = None,
    competence: str | None = None,
    rank: int | None = None,
    members: Sequence[str] = ("cp",),
    recipe: Mapping[str, Any] | PathLike | None = None,
    warm_start: Release | str | None = None,
    checkpoint: PathLike | None = None,
    fine_tune: bool | int = False,
    fallback: str | None = None,
    device: str = "auto",
    seed: int = 0,
) -> Release:
    """Fit, calibrate and register a new version. `observability` is one number, or one per relation name."""
    from edgewise.training.pipeline import train_release

    graph = graph if isinstance(graph, Graph) else read_graph(graph)
    check_registrable(name)
    release = train_release(
        graph,
        model,
        observability=observability,
        missing=missing,
        competence=competence,
        rank=rank,
        members=members,
        recipe=recipe if recipe is None or isinstance(recipe, Mapping) else read_recipe(Path(recipe)),
        warm_start=fetch(warm_start) if isinstance(warm_start, str) else warm_start,
        checkpoint=None if checkpoint is None else os.fspath(checkpoint),
        fine_tune=fine_tune,
        fallback=fallback,
        device=device,
        seed=seed,
    )
    return register(release, name)


def import_pykeen(
    model: Any, triples: Any = None, *, name: str, held_out: Any = None, observability: Observability = None
) -> Release:
    """Register a trained PyKEEN model with its training `TriplesFactory`, or a whole pipeline result.

    `held_out` is a factory, graph or file of true triples that the model never saw. Without it, there are no
    probabilities.
    """
    from edgewise.training.interop import from_pykeen, import_release

    if triples is None and not hasattr(model, "training_loop"):
        raise InvalidInput("Give the TriplesFactory that the model was trained on.")
    if triples is None:
        model, triples = model.model, model.training
    if held_out is not None and not isinstance(held_out, Graph):
        held_out = from_pykeen(held_out) if hasattr(held_out, "mapped_triples") else read_graph(held_out)
    check_registrable(name)
    return register(import_release(model, triples, held_out, observability), name)


def calibrate(release: Release | str, *, observability: Observability = None) -> Release:
    """Register a new version that shares the weights, and states other observabilities."""
    release = release if isinstance(release, Release) else fetch(release)
    return register(release.recalibrated(observability, next_calibration(release)), str(release.name))


def promote(release: Release | str, *, force: bool = False, reason: str | None = None) -> dict[str, Any]:
    """Make a version the champion. Running servers follow."""
    ref = f"{release.name}/{release.version}" if isinstance(release, Release) else release
    return promotion.promote(ref, force=force, reason=reason)


def bakeoff(
    graph: Graph | PathLike,
    *,
    models: Sequence[str] = (),
    sweep: bool = False,
    checkpoint: PathLike | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Compare the scorers and baselines on one split, and log the result to MLflow.

    `sweep` adds a comparison on the simulator, at observabilities from 0.5 to 0.9.
    """
    from edgewise.registry.comparisons import log_bakeoff
    from edgewise.training.bakeoff import run_bakeoff
    from edgewise.training.sweep import run_sweep

    source = None if checkpoint is None else os.fspath(checkpoint)
    result = run_bakeoff(graph if isinstance(graph, Graph) else read_graph(graph), models, seed, source)
    return log_bakeoff(result | {"sweep": run_sweep(models, seed, source)} if sweep else result)


def load(ref: str) -> "Model":
    """`NAME` for the champion, `NAME/3` or `NAME@alias`."""
    return Model(fetch(ref))


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


@dataclass(frozen=True)
class Model:
    """A release that answers in this process, as the server does."""

    release: Release

    def call(self, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        """A whole request and reply of the HTTP API, by the operation's name."""
        if operation not in OPERATIONS:
            raise InvalidInput(f"operation must be one of {', '.join(OPERATIONS)}; got {operation!r}.")
        return OPERATIONS[operation](self.release, request)

    def _one(self, operation: str, item: dict[str, Any], **options: Any) -> dict[str, Any]:
        result = self.call(operation, {OPERATIONS[operation].items: [item], **options})["results"][0]
        if "error" in result:
            raise EdgewiseError.from_json(result)
        return result

    def predict(
        self,
        *,
        relation: str,
        head: str | None = None,
        tail: str | None = None,
        k: int = 10,
        include_documented: bool = False,
        reasons: bool = False,
    ) -> list[dict[str, Any]]:
        """The likeliest tails for a head, or heads for a tail."""
        query = {"head": head, "relation": relation, "tail": tail}
        return self._one("predict", query, k=k, include_documented=include_documented, reasons=reasons)["predictions"]

    def score(self, *, head: str, relation: str, tail: str) -> dict[str, Any]:
        return self._one("score", {"head": head, "relation": relation, "tail": tail})

    def classify(self, *, head: str, relation: str, tail: str | None = None) -> dict[str, Any]:
        """An edge's class or, without a tail, the slot's."""
        return self._one("classify", {"head": head, "relation": relation, "tail": tail})

    def compscore(self, *, agent: str, contexts: Sequence[str], zone: str | None = None) -> dict[str, Any]:
        return self._one("compscore", {"agent": agent, "contexts": _listed(contexts), "zone": zone})

    def route(
        self, *, contexts: Sequence[str], zones: Sequence[str] = (), k: int = 5, threshold: float = 0.5
    ) -> dict[str, Any]:
        """The zones' best agents, after those of other zones if none here has a CompScore of `threshold`."""
        return self._one("route", {"contexts": _listed(contexts), "zones": _listed(zones)}, k=k, threshold=threshold)

    def competence(self, *outs: PathLike) -> dict[str, Any]:
        """Validation, tiers and trajectories. Writes them as an HTML report, or the agents as a table."""
        competence_model(self.release.predictor)
        record = self.release.training["competence"]
        for out in map(Path, outs):
            if output_format(out, (".html", *TABLE_FORMATS)) == ".html":
                write_competence_report(out, self.release.describe() | {"competence": record})
            else:
                keys = ("agent", "zone", "support", "compscore", "tier", "trajectory")
                write_columns(out, {key: [agent[key] for agent in record["agents"]] for key in keys})
        return {"release": self.release.identity} | record

    def evaluate(self, test: PathLike, *, filters: Iterable[PathLike] = ()) -> dict[str, Any]:
        """Filtered MRR and Hits@k on a triples file. The release's own graph is always filtered too."""
        graph = self.release.graph
        metrics = evaluate(
            self.release.scorer, read_triples(Path(test), graph), [read_triples(Path(x), graph) for x in filters]
        )
        return {"release": self.release.identity} | metrics

    def complete(
        self,
        out: PathLike,
        *,
        relations: Sequence[str] = (),
        min_probability: float | None = None,
        target_precision: float | None = None,
        top: int | None = None,
        reasons: bool = False,
        corpus: str | None = None,
    ) -> dict[str, Any]:
        """Write inferred edges, likeliest first, and return the report."""
        release = self.release
        output_format(Path(out), FORMATS)
        plan = plan_completion(
            release.predictor,
            release.holdout.edges,
            relations=_listed(relations),
            min_probability=min_probability,
            target_precision=target_precision,
            top=top,
        )
        corpus = corpus or release.graph.provenance.corpus or release.training["data_digest"]
        write_inferred(Path(out), describe(release.scorer, plan.edges(), corpus=corpus, with_reasons=reasons))
        report, described = plan.report(), release.describe()
        scanned = report["inferred"]["by_relation"]
        return {"release": release.identity, "out": str(out), "corpus": corpus, **report} | {
            "assumptions": {name: described["relations"][name] for name in scanned},
            "candidates": {name: x for name, x in described["candidates"].items() if name in scanned},
        }

    def audit(self, *outs: PathLike) -> dict[str, Any]:
        """Write the audit as an HTML report or a table, by each path's extension, and return its totals."""
        release = self.release
        formats = [output_format(Path(out), (".html", *TABLE_FORMATS)) for out in outs]
        audit, described = run_audit(release.predictor), release.describe()
        for out, suffix in zip(outs, formats, strict=True):
            if suffix == ".html":
                write_audit_report(Path(out), audit, release.predictor, release.holdout, described)
            else:
                write_table(Path(out), AUDIT_SCHEMA, [audit.columns()])
        assumptions = {x["relation"]: described["relations"][x["relation"]] for x in audit.relations}
        return {
            "release": release.identity,
            "out": list(map(str, outs)),
            "digests": described["digests"],
            "assumptions": assumptions,
        } | audit.summary()

    def components(self, count: int = 5) -> list[dict[str, Any]]:
        """CP's components as patterns, from a CP release or a fused one with a CP member."""
        scorer = self.release.scorer
        for part in (scorer, *getattr(scorer, "members", ())):
            if isinstance(part, Embedding) and part.kind == "cp":
                return part.components(count)
        raise InvalidInput(f"Only CP has components, and this is a {scorer.kind} release.")
