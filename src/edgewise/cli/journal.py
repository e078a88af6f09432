"""Commands that write to a model's journal, and read it."""

import getpass
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import edgewise
from edgewise.cli.options import DateOrder, Json, Name, Ref, Seed
from edgewise.cli.output import cell, print_json, print_table
from edgewise.errors import InvalidInput

MAX_FAULTS_SHOWN = 10


def edges(
    ref: Ref,
    file: Annotated[Path, Argument(metavar="GRAPH", help="A triples file, or a folder with entities.* too.")],
    retract: Annotated[bool, Option("--retract", help="Take these edges out of the graph instead.")] = False,
    date_order: DateOrder = None,
    as_json: Json = False,
) -> None:
    """Add edges and entities without retraining. Running servers follow."""
    from edgewise.graph.reading import read_additions

    triples, entities = read_additions(file, date_order)
    model = edgewise.load(ref, device="cpu")
    for batch in _batches(entities):
        model.call("edges", {"triples": [], "entities": batch})
    _send(model, "edges", "triples", triples, as_json, retract=retract)


def review(
    ref: Ref,
    file: Annotated[Path, Argument(metavar="FILE", help="A table of head, relation, tail, verdict and note.")],
    reviewer: Annotated[str | None, Option(help="For rows that name none. By default, the current user.")] = None,
    as_json: Json = False,
) -> None:
    """Record verdicts: confirmed or rejected for an edge; unrecorded, skipped or not_required for a slot."""
    from edgewise.journal.reading import read_reviews

    _send(
        edgewise.load(ref, device="cpu"),
        "reviews",
        "reviews",
        read_reviews(file, reviewer or getpass.getuser()),
        as_json,
    )


def _batches(items: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    from edgewise.engine.schemas import MAX_ITEMS

    return [items[start : start + MAX_ITEMS] for start in range(0, len(items), MAX_ITEMS)]


def _send(model: Any, operation: str, key: str, items: list[dict[str, Any]], as_json: bool, **options: Any) -> None:
    results = [x for batch in _batches(items) for x in model.call(operation, {key: batch, **options})["results"]]
    counts = Counter(result.get("status", "refused") for result in results)
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    summary += f"; the journal is at entry {model.live.position:,}."
    if faults := [(item, x["error"]["message"]) for item, x in zip(items, results, strict=True) if "error" in x]:
        lines = (cell(f"{x['head']} {x['relation']} {x['tail'] or ''}: {why}") for x, why in faults[:MAX_FAULTS_SHOWN])
        raise InvalidInput("\n  ".join([f"{summary} Mend the file and send it again; repeats are harmless.", *lines]))
    if as_json:
        return print_json({"release": model.release.identity, "journal": model.live.position, **counts})
    return print(summary)


def sample(
    ref: Ref,
    relation: Annotated[str, Option()] = "approved_by",
    out: Annotated[Path | None, Option(metavar="FILE", help="A .csv, .tsv or .parquet table to fill in.")] = None,
    size: int = 200,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Draw edges to review, from which calibrate estimates the relation's observability."""
    drawn = edgewise.load(ref).sample(relation, out, size=size, seed=seed)
    if as_json:
        return print_json(drawn)
    where = (
        f"fill in the verdicts in {out} and run edgewise review" if out else "review them under Sample in the console"
    )
    return print(f"Drew {len(drawn['triples'])} edges. Now {where}. Then run edgewise calibrate.")


def journal(
    name: Name,
    after: Annotated[int | None, Option(min=0, metavar="N", help="By default, the last entries are shown.")] = None,
    count: Annotated[int, Option(min=1)] = 50,
    as_json: Json = False,
) -> None:
    """List the journal's entries, superseded ones too."""
    from edgewise.journal.store import Journal

    store = Journal(name)
    end = store.position()
    start = max(0, end - count) if after is None else after
    entries = [entry for page in store.read(start, min(end, start + count)) for entry in page]
    if as_json:
        return print_json({"name": name, "position": end, "entries": [entry._asdict() for entry in entries]})
    keys = ("position", "received", "author", "kind", "head", "relation", "tail", "detail")
    return print_table(keys, ([getattr(entry, key) for key in keys] for entry in entries))
