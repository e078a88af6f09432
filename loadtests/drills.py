"""Failures under load, against two workers on loopback. Each drill exits non-zero on a breach.

python loadtests/drills.py swaps|killed-worker|stopped-registry|corrupt-artifact|overload|soak [--count N]
python loadtests/drills.py full-disk --disk DIR    (DIR is on a small file system, which the drill fills)
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from rig import NAME, Rig, wait_for

import edgewise
from edgewise.registry.store import connect
from edgewise.serving.launch import free_ports, running

SWITCH_SECONDS, MAX_GROWTH, MAX_DISK_BYTES = 2, 0.05, 2**30

Checks = Iterator[tuple[str, bool]]


def only_right(seen: dict) -> tuple[str, bool]:
    return "every call got exactly its release's answer", set(seen) == {"right"}


def next_swap(rig: Rig, turn: int) -> float:
    return rig.swap(lambda: edgewise.rollback(NAME) if turn % 2 else edgewise.promote(f"{NAME}/2"))


def swaps(folder: Path, options: argparse.Namespace) -> Checks:
    with (rig := Rig(folder)).server(), rig.load() as seen:
        delays = [next_swap(rig, turn) for turn in range(options.count or 100)]
    yield only_right(seen)
    figures = f"median {np.median(delays):.2f} s, worst {max(delays):.2f} s"
    yield f"{len(delays)} swaps reached both workers in time: {figures}", max(delays) <= SWITCH_SECONDS


def killed_worker(folder: Path, _: argparse.Namespace) -> Checks:
    with (rig := Rig(folder)).server() as supervisor, rig.load(users := 16) as seen:
        since = time.time()
        supervisor.children()[0].kill()
        seconds = wait_for(lambda: rig.switches(since))
        time.sleep(2)
    lost = sum(x["calls"] for outcome, x in seen.items() if outcome != "right")
    yield f"a new worker served after {seconds:.0f} s; {lost} calls, at most one a caller, were lost", lost <= users
    yield "no answer was wrong", "wrong" not in seen


def stopped_registry(folder: Path, _: argparse.Namespace) -> Checks:
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "mlflow", "server", "--port", str(port), "--workers", "1", "--backend-store-uri"]
    command += [f"sqlite:///{folder}/registry.db", "--artifacts-destination", str(folder / "files")]
    os.environ.update(MLFLOW_TRACKING_URI=f"http://127.0.0.1:{port}", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    with running(command, f"http://127.0.0.1:{port}/health", log=(folder / "mlflow.log").open("wb")) as registry:
        family = [psutil.Process(registry.pid), *psutil.Process(registry.pid).children(recursive=True)]
        with (rig := Rig(folder)).server(), rig.load() as seen:
            for process in family:
                process.kill()
            time.sleep(15)
    yield only_right(seen)
    with rig.server(), rig.load() as seen:
        time.sleep(3)
    yield "a restart served from the cache", only_right(seen)[1]


def corrupt_artifact(folder: Path, _: argparse.Namespace) -> Checks:
    with (rig := Rig(folder)).server(), rig.load() as seen, connect() as client:
        Path(rig.releases[2].parts["weights"].uri.removeprefix("file://")).write_bytes(b"damaged")
        since = time.time()
        client.set_registered_model_alias(NAME, "champion", "3")
        time.sleep(8)
        yield "no worker took the damaged release", not rig.switches(since)
        yield "the next sound release was taken", rig.swap(lambda: edgewise.promote(f"{NAME}/2")) < 5
    yield only_right(seen)


def full_disk(folder: Path, options: argparse.Namespace) -> Checks:
    """The server's cache and journal are on the disk that fills. The registry is elsewhere."""
    if not options.disk or shutil.disk_usage(options.disk).total > MAX_DISK_BYTES:
        sys.exit("Give --disk a folder on a file system of at most 1 GiB, such as a small tmpfs.")
    rig, own_home = Rig(folder), os.environ["EDGEWISE_HOME"]
    with tempfile.TemporaryDirectory(dir=options.disk) as home:
        os.environ.update(MLFLOW_TRACKING_URI=f"sqlite:///{own_home}/mlflow.db", EDGEWISE_HOME=home)
        with rig.server(), edgewise.Client(rig.settings.url) as client:
            os.environ["EDGEWISE_HOME"] = own_home

            def declare(number: int) -> str:
                try:
                    return str(
                        client.add_edges([], [{"id": f"note-{number}-{x}", "type": "note"} for x in range(number)])[
                            "journal"
                        ]
                    )
                except edgewise.EdgewiseError as error:
                    return error.code

            with rig.load() as seen:
                with suppress(OSError), (Path(home) / "ballast").open("wb", buffering=0) as ballast:
                    while ballast.write(bytes(4096)):
                        pass
                since, refusal = time.time(), declare(500)
                edgewise.promote(f"{NAME}/2")
                time.sleep(6)
                yield (
                    f"a write was refused as {refusal}, and the swap waited",
                    refusal == "unavailable" and not rig.switches(since),
                )
                (Path(home) / "ballast").unlink()
                seconds = wait_for(lambda: len(rig.switches(since, 2)) == 2)
            yield f"with room again, the swap took {seconds:.1f} s, and writes went in", declare(3) == "3"
    yield only_right(seen)


def overload(folder: Path, _: argparse.Namespace) -> Checks:
    """Five times as many callers as the two workers admit, each asking 20 queries at once without a pause."""
    with (rig := Rig(folder, concurrency=16)).server():
        with rig.load(5 * 2 * 16, batch=20, pause=0) as seen:
            time.sleep(15)
        yield "calls were answered rightly or refused as overloaded", set(seen) == {"right", "overloaded"}
        yield "refusals were quicker than answers", seen["overloaded"]["median ms"] < seen["right"]["median ms"]
        with rig.load() as seen:
            time.sleep(3)
    yield "afterwards " + only_right(seen)[0], only_right(seen)[1]


def soak(folder: Path, options: argparse.Namespace) -> Checks:
    """With a promotion or rollback every minute. `--count` is the minutes."""
    minutes, megabytes = options.count or 20, []
    with (rig := Rig(folder)).server() as supervisor, rig.load(pause=0.02, seconds=70 * minutes + 60) as seen:
        for minute in range(minutes):
            time.sleep(60 - next_swap(rig, minute))
            megabytes.append([x.memory_info().rss / 1e6 for x in (supervisor, *supervisor.children())])
    yield only_right(seen)
    quarter = max(1, minutes // 4)
    early, late = np.mean(megabytes[quarter : 2 * quarter], axis=0), np.mean(megabytes[-quarter:], axis=0)
    figures = f"{early.round()} MB in the second quarter, {late.round()} MB in the last"
    yield (
        f"the memory of the supervisor and both workers stayed flat: {figures}",
        (late <= (1 + MAX_GROWTH) * early).all(),
    )


def main() -> None:
    drills = {
        x.__name__.replace("_", "-"): x
        for x in (swaps, killed_worker, stopped_registry, corrupt_artifact, full_disk, overload, soak)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drill", choices=drills)
    parser.add_argument("--count", type=int)
    parser.add_argument("--disk", type=Path)
    options, breached = parser.parse_args(), False
    with tempfile.TemporaryDirectory(prefix="edgewise-drill-") as folder:
        for name in [x for x in os.environ if x.startswith(("MLFLOW_TRACKING", "EDGEWISE_DATABASE", "EDGEWISE_TOKEN"))]:
            del os.environ[name]
        os.environ["EDGEWISE_HOME"] = f"{folder}/home"
        for claim, holds in drills[options.drill](Path(folder), options):
            print("Held:" if holds else "BREACH:", claim, flush=True)
            breached |= not holds
    sys.exit(int(breached))


if __name__ == "__main__":
    main()
