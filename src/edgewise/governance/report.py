"""An audit as one HTML file that needs nothing else."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from edgewise.calibration.calibration import Holdout
from edgewise.files import replacing
from edgewise.governance import plots
from edgewise.governance.audit import Audit, Row
from edgewise.governance.gaps import Predictor
from edgewise.governance.reasons import reasons


def write_report(path: Path, audit: Audit, predictor: Predictor, holdout: Holdout, release: dict[str, Any]) -> None:
    """`release` is the release's description, with its digests and assumptions."""
    words = predictor.graph.vocabulary

    def why(row: Row) -> list[str]:
        ends = words.entity(row["head"]), words.entity(row["tail"])
        return [path["text"] for path in reasons(predictor.scorer, words.relation(row["relation"]), *ends)]

    pictures = {
        f"Findings for {x['relation']} by observability": plots.sensitivity(
            x, release["relations"][x["relation"]]["observability"]
        )
        for x in audit.relations
        if x["sensitivity"]
    }
    pictures["Reliability"] = plots.reliability(predictor.graph, predictor.calibration, holdout)
    pictures["Precision and recall"] = plots.precision_recall(predictor.graph, predictor.calibration, holdout)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = lambda value: "–" if value is None else f"{value:,}"
    environment.filters["share"] = lambda value: "–" if value is None else f"{value:.2f}"
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    encoded = {title: base64.b64encode(png).decode() for title, png in pictures.items()}
    with replacing(path) as scratch:
        template.stream(audit=audit, release=release, pictures=encoded, why=why).dump(str(scratch), "utf-8")
