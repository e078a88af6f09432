"""The handlers that write to the journal. Each returns its results, and the journal's position after them."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from edgewise.engine import handlers
from edgewise.engine.handlers import Result, each
from edgewise.engine.schemas import EdgesRequest, ReviewsRequest
from edgewise.errors import InvalidInput, UnknownRelation
from edgewise.governance.verdicts import CONFIRMED, EDGE_VERDICTS, REJECTED, SLOT, fact
from edgewise.graph.decisions import OUTCOME
from edgewise.graph.graph import Vocabulary
from edgewise.graph.policy import plain_name
from edgewise.journal.entries import EDGE, ENTITY, RETRACTION, VERDICT, Entry
from edgewise.journal.live import Live

LATEST_TIME = 4_102_444_800  # the year 2100: a later number is in milliseconds, or a slip
SPELLINGS = {"confirm": CONFIRMED, "reject": REJECTED}


def _append(live: Live, entries: list[Entry]) -> tuple[list[bool], int]:
    if live.journal is None:
        raise InvalidInput("This model has no journal to write to. Use a server, or edgewise.load.")
    return live.journal.append(entries) if entries else ([], live.position)


def _label(text: str, what: str) -> str:
    if not (label := text.strip()) or "\0" in label or "\n" in label or "\r" in label:
        raise InvalidInput(f"{what} must be one line of text, and not empty.")
    return label


def _seconds(time: str | float | None) -> float | None:
    if time is None or time == "":
        return None
    seconds = math.nan
    with suppress(ValueError, OverflowError):
        try:
            moment = datetime.fromisoformat(time.strip())  # type: ignore[union-attr]
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (AttributeError, ValueError):
            seconds = float(time)
    if not abs(seconds) < LATEST_TIME:
        raise InvalidInput("time must be like 2026-01-31T09:30:00Z, or seconds since 1970, and before 2100.")
    return seconds


def _relation(words: Vocabulary, label: str, hint: bool) -> int:
    try:
        return words.relation(label, hint)
    except UnknownRelation as error:
        raise UnknownRelation(f"{error} To add a relation, retrain on a graph that has it.") from None


def _declarations(live: Live, request: EdgesRequest, author: str) -> dict[str, Entry]:
    words = live.replay.graph.vocabulary
    declared: dict[str, Entry] = {}
    for entity in request.get("entities", ()):
        label, kind, zone = _label(entity["id"], "An entity's id"), entity["type"].strip(), entity.get("zone") or ""
        known = words.entity_index.get(label)
        before = kind if known is None else words.type_names[words.types[known]]
        before = declared[label].detail["type"] if label in declared else before
        if not (kind := kind or before) and words.typed and known is None:
            raise InvalidInput(f"{label[:200]!r} is new, so it needs a type.")
        if before and plain_name(before) != plain_name(kind):
            raise InvalidInput(f"{label[:200]!r} has the type {before!r}. Changing a type takes a new train.")
        declared[label] = Entry(ENTITY, label, detail={"type": kind, "zone": zone.strip()}, author=author)
    return declared


def edges(live: Live, request: EdgesRequest, caller: str | None) -> tuple[list[Result], int]:
    graph, author, retract = live.replay.graph, caller or "", request.get("retract", False)
    words, declared = graph.vocabulary, _declarations(live, request, author)

    def entry(triple: Any, hint: bool) -> Entry:
        relation, time = _relation(words, triple["relation"], hint), _seconds(triple.get("time"))
        head, tail = _label(triple["head"], "head"), _label(triple["tail"], "tail")
        implied = {}
        for label, step in ((head, words.reverse(relation)), (tail, relation)):
            if retract:
                words.entity(label, hint)
            elif label not in words.entity_index and label not in declared:
                if len(kinds := words.usual_types(step)) > 1:
                    raise InvalidInput(
                        f"{label[:200]!r} is new, and could be of several types. Declare it in entities."
                    )
                implied[label] = Entry(ENTITY, label, detail={"type": kinds[0], "zone": ""}, author=author)
        declared.update(implied)
        kind, detail = (RETRACTION, None) if retract else (EDGE, {"time": time})
        return Entry(kind, head, words.relations[relation], tail, detail, author)

    results, found = each(request["triples"], entry)
    # An outcome can refresh a CompScore, so it goes after its decision's contexts.
    found = dict(sorted(found.items(), key=lambda item: plain_name(item[1].relation) == OUTCOME))
    triples = words.indices(*([getattr(x, key) for x in found.values()] for key in ("head", "relation", "tail")))
    documented = triples.min(axis=1) >= 0
    documented[documented] = graph.documents(triples[documented])
    fresh, position = _append(live, [*declared.values(), *found.values()])
    for at, new, known in zip(found, fresh[len(declared) :], documented.tolist(), strict=True):
        changed = new and known == retract
        results[at] = {"status": ("retracted" if retract else "added") if changed else "unchanged"}
    return results, position


def reviews(live: Live, request: ReviewsRequest, caller: str | None) -> tuple[list[Result], int]:
    predictor, graph = live.predictor, live.replay.graph
    words = graph.vocabulary

    def entry(review: Any, hint: bool) -> Entry:
        verdict, tail = SPELLINGS.get(review["verdict"], review["verdict"]), review.get("tail")
        if (verdict in EDGE_VERDICTS) != (tail is not None):
            raise InvalidInput("Confirm or reject an edge, with its tail. Other verdicts are on a slot, without one.")
        reviewer = caller or _label(review.get("reviewer") or "", "Without a token, reviewer")
        head, relation = words.entity(review["head"], hint), words.relation(review["relation"], hint)
        edge = (head, relation, SLOT if tail is None else words.entity(tail, hint))
        earlier = predictor.verdicts.on(graph, *edge)
        recorded = tail is not None and graph.documents(np.array([edge], np.int32))[0]
        if recorded and fact(graph, *edge) not in live.replay.confirmed and (earlier and earlier.verdict) != verdict:
            raise InvalidInput("The records hold this edge, so it needs no verdict. If it is wrong, retract it.")
        # Once there is a verdict the model's own probability is out of sight, so the first one's is kept.
        shown = (earlier.version, earlier.probability) if earlier else (live.release.version, math.nan)
        if review.get("version") is not None or review.get("probability") is not None:
            shown = (review.get("version") or shown[0], review.get("probability"))
        detail = {"verdict": verdict, "note": review.get("note") or None, "version": shown[0], "probability": shown[1]}
        ends = (words.entities[head], words.relations[relation], "" if tail is None else words.entities[edge[2]])
        return Entry(VERDICT, *ends, detail, reviewer)

    results, found = each(request["reviews"], entry)
    unstated = [x for x in found.values() if x.detail["probability"] is math.nan]
    asked: Any = {"triples": [{"head": x.head, "relation": x.relation, "tail": x.tail or None} for x in unstated]}
    for review, stated in zip(unstated, handlers.classify(predictor, asked), strict=True):
        review.detail["probability"] = stated["probability"]
    fresh, position = _append(live, list(found.values()))
    for at, new in zip(found, fresh, strict=True):
        results[at] = {"status": "recorded" if new else "unchanged"}
    return results, position
