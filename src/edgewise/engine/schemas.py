"""Requests and replies. Pydantic checks requests against these, and the OpenAPI document is made from them."""

from typing import Annotated, Literal, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_ITEMS = 10_000
MAX_K = 1000
MAX_PREDICTIONS = 200_000
MAX_EXPLAINED = 2000

checked = with_config(ConfigDict(extra="forbid", strict=True))
Listed = Field(max_length=MAX_ITEMS)


@checked
class Query(TypedDict):
    """Give `head` to rank tails, or `tail` to rank heads."""

    relation: str
    head: NotRequired[str | None]
    tail: NotRequired[str | None]


@checked
class Triple(TypedDict):
    head: str
    relation: str
    tail: str


@checked
class Gap(TypedDict):
    """An edge or, without `tail`, a slot."""

    head: str
    relation: str
    tail: NotRequired[str | None]


@checked
class PredictRequest(TypedDict):
    queries: Annotated[list[Query], Listed]
    k: NotRequired[Annotated[int, Field(ge=1, le=MAX_K)]]
    include_documented: NotRequired[bool]
    reasons: NotRequired[bool]


@checked
class ScoreRequest(TypedDict):
    triples: Annotated[list[Triple], Listed]


@checked
class ClassifyRequest(TypedDict):
    triples: Annotated[list[Gap], Listed]


class Problem(TypedDict):
    code: str
    message: str


class Failure(TypedDict):
    error: Problem


class Identity(TypedDict):
    name: str
    version: int
    calibration: int


class Reason(TypedDict):
    text: str
    edges: list[Triple]


class Prediction(TypedDict):
    head: str
    relation: str
    tail: str
    score: float
    probability: float | None
    rank: int
    inferred: bool
    reasons: NotRequired[list[Reason]]


class PredictResult(TypedDict):
    predictions: list[Prediction]
    note: NotRequired[Annotated[str, Field(description="Why a probability is null.")]]


class ScoreResult(TypedDict):
    score: float
    probability: float | None
    documented: bool
    note: NotRequired[str]


EdgeClass = Literal["documented", "likely_missing", "likely_absent"]
SlotClass = Literal["documented", "pending", "documentation_failure", "process_failure", "not_required"]
ClassifyResult = TypedDict(
    "ClassifyResult",
    {
        "class": EdgeClass | SlotClass | None,
        "probability": float | None,
        "threshold": float,
        "responsibility_gap": bool | None,
        "note": NotRequired[str],
    },
)


class PredictReply(TypedDict):
    release: Identity
    results: list[PredictResult | Failure]


class ScoreReply(TypedDict):
    release: Identity
    results: list[ScoreResult | Failure]


class ClassifyReply(TypedDict):
    release: Identity
    results: list[ClassifyResult | Failure]
