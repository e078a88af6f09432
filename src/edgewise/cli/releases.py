"""Commands that manage and serve releases."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import edgewise
from edgewise.cli.options import Json, Name, Observabilities, Promote, Reason, Ref, observabilities
from edgewise.cli.output import print_json, print_release, print_table
from edgewise.errors import InvalidInput
from edgewise.serving.settings import Settings

if TYPE_CHECKING:
    from edgewise.release.release import Release


def report_new_release(release: "Release", promote: bool, as_json: bool) -> None:
    if promote:
        edgewise.promote(release)
    print_release(release.describe() | {"promoted": promote}, as_json)


def calibrate(ref: Ref, observability: Observabilities = None, promote: Promote = False, as_json: Json = False) -> None:
    """Register a version with the same weights and other observabilities."""
    stated = observabilities(observability)
    report_new_release(edgewise.calibrate(ref, observability=stated), promote, as_json)


def show(ref: Ref, as_json: Json = False) -> None:
    """Describe a release, and what its probabilities assume."""
    print_release(edgewise.load(ref).release.describe(), as_json)


def components(
    ref: Ref, count: Annotated[int, Option(min=1, help="Names per column.")] = 4, as_json: Json = False
) -> None:
    """List CP's components as patterns, strongest first."""
    patterns = edgewise.load(ref).components(count)
    if as_json:
        return print_json({"components": patterns})
    sides = ("heads", "relations", "tails")
    return print_table(
        ("strength", *sides), ([x["strength"], *(", ".join(x[side]) for side in sides)] for x in patterns)
    )


def _report_move(event: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(event)
    was = f", in place of version {event['previous']}" if event["changed"] and event["previous"] else ""
    return print(f"{event['name']}/{event['version']} is {'now' if event['changed'] else 'already'} the champion{was}.")


def promote(
    ref: Annotated[str, Argument(metavar="NAME/VERSION")],
    force: Annotated[bool, Option("--force", help="Mark the promotion as forced in the history.")] = False,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Make a version the champion. Running servers follow."""
    _report_move(edgewise.promote(ref, force=force, reason=reason), as_json)


def rollback(
    name: Name,
    to: Annotated[int | None, Option(metavar="VERSION", help="By default, the champion before this one.")] = None,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Go back to an earlier champion."""
    _report_move(edgewise.rollback(name, to=to, reason=reason), as_json)


def history(name: Name, as_json: Json = False) -> None:
    """List a model's versions, promotions and rollbacks."""
    past = edgewise.history(name)
    if as_json:
        return print_json(past)
    keys: tuple[str, ...] = ("version", "model", "calibration", "time")
    print_table(
        (*keys, ""),
        ([*(x[key] for key in keys), "champion" * (x["version"] == past["champion"])] for x in past["versions"]),
    )
    print()
    keys = ("time", "action", "version", "previous", "user", "forced", "reason")
    return print_table(keys, ([event[key] for key in keys] for event in past["events"]))


def serve(
    ref: Ref,
    host: Annotated[str, Option(help="Beyond loopback, anyone who can reach it can read the graph.")] = Settings.host,
    port: int = Settings.port,
    grpc_port: Annotated[int | None, Option(help="[default: 50051, or the port after --port if that is given]")] = None,
    workers: int = Settings.workers,
    device: Annotated[str, Option(metavar="auto|cpu", help="Serving runs on the CPU.")] = "auto",
    as_json: Json = False,
) -> None:
    """Answer over HTTP and gRPC, following the champion."""
    from edgewise.serving import launch

    if device not in ("auto", "cpu"):
        raise InvalidInput(f"This version serves on the CPU only, so --device {device} is not available.")
    settings = Settings(
        ref, host, port, grpc_port or (Settings.grpc_port if port == Settings.port else port + 1), workers
    )
    if as_json:
        print_json(vars(settings))
    launch.serve(settings)
