"""The table of operations. HTTP, gRPC, OpenAPI, the pyfunc, the CLI and the Python API all go through it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from edgewise.engine import competence, handlers, schemas
from edgewise.errors import InvalidInput, TooLarge
from edgewise.governance.gaps import Predictor
from edgewise.release.release import Release


@dataclass(frozen=True)
class Operation:
    name: str
    route: str
    summary: str
    items: str  # the request's field that holds its list
    request: Any
    reply: Any
    handler: Callable[[Predictor, Any], list[dict[str, Any]]]

    @cached_property
    def _validator(self) -> Any:
        return TypeAdapter(self.request).validator

    def check(self, request: Any) -> dict[str, Any]:
        """A request as JSON bytes or as plain Python values."""
        try:
            if isinstance(request, bytes):
                return self._validator.validate_json(request)
            return self._validator.validate_python(request)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            where = ".".join(map(str, first["loc"]))[:200] or "The request"
            raise (TooLarge if first["type"] == "too_long" else InvalidInput)(f"{where}: {first['msg']}.") from None

    def answer(self, release: Release, checked: dict[str, Any]) -> dict[str, Any]:
        return {"release": dict(release.identity), "results": self.handler(release.predictor, checked)}

    def __call__(self, release: Release, request: Any) -> dict[str, Any]:
        return self.answer(release, self.check(request))


OPERATIONS = {
    operation.name: operation
    for operation in (
        Operation(
            "predict",
            "/v1/predict",
            "Rank the likeliest tails or heads for each query.",
            "queries",
            schemas.PredictRequest,
            schemas.PredictReply,
            handlers.predict,
        ),
        Operation(
            "score",
            "/v1/score",
            "Score given triples.",
            "triples",
            schemas.ScoreRequest,
            schemas.ScoreReply,
            handlers.score,
        ),
        Operation(
            "classify",
            "/v1/gaps/classify",
            "Classify edges, or empty slots where the tail is left out.",
            "triples",
            schemas.ClassifyRequest,
            schemas.ClassifyReply,
            handlers.classify,
        ),
        Operation(
            "compscore",
            "/v1/compscore",
            "Score agents for decisions' contexts.",
            "queries",
            schemas.CompScoreRequest,
            schemas.CompScoreReply,
            competence.compscore,
        ),
        Operation(
            "route",
            "/v1/route",
            "Rank the agents of given zones for decisions' contexts.",
            "queries",
            schemas.RouteRequest,
            schemas.RouteReply,
            competence.route,
        ),
    )
}


def warm_up(release: Release) -> None:
    """Compile the kernels and build the indexes, so that no caller waits for them."""
    columns = release.graph.vocabulary.labelled(release.graph.triples[:1])
    head, relation, tail = (str(column[0]) for column in columns.values())
    ends = [{"head": head, "relation": relation}, {"tail": tail, "relation": relation}]
    OPERATIONS["predict"](release, {"queries": ends, "reasons": True})
    OPERATIONS["predict"](release, {"queries": ends * 2})
    OPERATIONS["score"](release, {"triples": [ends[0] | ends[1]]})
    OPERATIONS["classify"](release, {"triples": ends[:1]})
    if release.competence:
        OPERATIONS["compscore"](release, {"queries": [{"agent": release.competence.agent_labels[0], "contexts": []}]})
        OPERATIONS["route"](release, {"queries": [{"contexts": []}, {"contexts": [], "zones": [""]}]})
