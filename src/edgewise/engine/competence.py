"""The handlers for CompScore and routing."""

from typing import Any

import numpy as np

from edgewise.engine.handlers import MAX_HINTS, Result
from edgewise.engine.schemas import MAX_PREDICTIONS, CompScoreRequest, RouteRequest
from edgewise.errors import EdgewiseError, InvalidInput, TooLarge
from edgewise.governance.competence import UNKNOWN, Competence, sigmoid
from edgewise.governance.gaps import Predictor

UNCALIBRATED = "No probability: too few of the latest decisions succeeded or failed to calibrate."


class NoCompetence(InvalidInput):
    code = "no_competence"


def competence_model(predictor: Predictor) -> Competence:
    if predictor.competence is None:
        raise NoCompetence("This release has no competence model. Train one with --competence transe.")
    return predictor.competence


def _contexts(model: Competence, query: Any, lenient: bool, hint: bool) -> list[int]:
    return [model.row("context", x, allow_unknown=lenient, hint=hint) for x in dict.fromkeys(query["contexts"])]


def _scores(predictor: Predictor, model: Competence, agent: int, distance: float) -> Result:
    calibration, logit = predictor.calibration.competence, model.mean - distance
    result = {
        "compscore": sigmoid(logit),
        "distance": distance,
        "success_probability": calibration and sigmoid(calibration[0] * logit + calibration[1]),
        "support": model.support[agent],
    }
    return result if calibration else result | {"note": UNCALIBRATED}


def compscore(predictor: Predictor, request: CompScoreRequest) -> list[Result]:
    model, lenient = competence_model(predictor), request.get("allow_unknown", False)
    results: list[Result] = []
    rows: dict[int, list[int]] = {}
    for position, query in enumerate(request["queries"]):
        try:
            hint, zone = position - len(rows) < MAX_HINTS, query.get("zone")
            agent = model.row("agent", query["agent"], allow_unknown=lenient, hint=hint)
            seat = (
                model.usual_zones[agent] if zone is None else model.row("zone", zone, allow_unknown=lenient, hint=hint)
            )
            rows[position] = [agent, seat, *_contexts(model, query, lenient, hint)]
            results.append({})
        except EdgewiseError as error:
            results.append(error.as_json())
    if rows:
        width = max(map(len, rows.values()))
        distances = model.distances(np.array([row + [UNKNOWN] * (width - len(row)) for row in rows.values()]))
        for (position, row), distance in zip(rows.items(), distances.tolist(), strict=True):
            results[position] = _scores(predictor, model, row[0], distance)
    return results


def route(predictor: Predictor, request: RouteRequest) -> list[Result]:
    model, k, threshold = competence_model(predictor), request.get("k", 5), request.get("threshold", 0.5)
    if len(request["queries"]) * k > MAX_PREDICTIONS:
        raise TooLarge(f"Queries times k may be at most {MAX_PREDICTIONS:,}.")
    everywhere, errors = [(0, len(model.weights.seats))], 0
    results: list[Result] = []

    def ranked(contexts: list[int], spans: list[tuple[int, int]], outside: bool) -> list[Result]:
        return [
            {"agent": model.agent_labels[agent], "zone": model.words.zone_names[zone] or None, "cross_zone": outside}
            | _scores(predictor, model, agent, distance)
            for agent, zone, distance in model.nearest(contexts, spans, k)
        ]

    for query in request["queries"]:
        try:
            contexts = _contexts(model, query, request.get("allow_unknown", False), errors < MAX_HINTS)
            zones = [model.seats_of(zone, errors < MAX_HINTS) for zone in dict.fromkeys(query.get("zones", ()))]
        except EdgewiseError as error:
            results.append(error.as_json())
            errors += 1
            continue
        agents = ranked(contexts, [span for spans in zones for span in spans] or everywhere, False)
        offered = []
        if zones and not any(agent["compscore"] >= threshold for agent in agents):
            offered = [agent for agent in ranked(contexts, everywhere, True) if agent["compscore"] >= threshold]
        names = {agent["agent"] for agent in offered}
        results.append(
            {"agents": (offered + [x for x in agents if x["agent"] not in names])[:k], "cross_zone": bool(offered)}
        )
    return results
