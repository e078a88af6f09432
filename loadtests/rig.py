"""What a drill runs on: two releases in a scratch registry, a server with two workers, and locust."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import psutil

import edgewise
from edgewise.serving.launch import on_free_ports, serving

NAME = "drill"


def wait_for(check: Callable[[], object], seconds: float = 60) -> float:
    started = time.monotonic()
    while not check():
        if time.monotonic() > started + seconds:
            sys.exit(f"BREACH: still waiting after {seconds} s")
        time.sleep(0.05)
    return time.monotonic() - started


class Rig:
    """Version 1 is the champion. Versions 2 and 3 have other weights, and pass the gates."""

    def __init__(self, folder: Path, **options: object) -> None:
        self.folder, self.settings = folder, on_free_ports(NAME, workers=2, **options)
        graph = edgewise.simulate(2000, observability=0.7).graph
        self.releases = [edgewise.train(graph, name=NAME, rank=rank) for rank in (20, 24, 28)]
        self.rows = list(zip(*graph.vocabulary.labelled(graph.triples[::37]).values(), strict=True))
        edgewise.promote(self.releases[0])

    @contextmanager
    def server(self) -> Iterator[psutil.Process]:
        with (self.folder / "server.log").open("wb") as log, serving(self.settings, log=log) as process:
            wait_for(lambda: len(self.switches(0)) == 2)
            yield psutil.Process(process.pid)

    def switches(self, since: float, version: int | None = None) -> dict[int, float]:
        """By worker, how long after `since` it logged that it serves a release."""
        found = {}
        for line in (self.folder / "server.log").read_text().splitlines():
            if f'"Serving {NAME}/{version or ""}' in line and line.endswith("}"):
                entry = json.loads(line)
                if (delay := datetime.fromisoformat(entry["time"]).timestamp() - since) > -0.002:
                    found[entry["pid"]] = delay
        return found

    def swap(self, move: Callable[[], dict]) -> float:
        """Seconds from the history's entry to the last worker's switch."""
        event = move()
        since = datetime.fromisoformat(event["time"]).timestamp()
        wait_for(lambda: len(self.switches(since, event["version"])) == 2)
        return max(self.switches(since, event["version"]).values())

    def _calls(self, batch: int) -> list[tuple[str, dict, dict]]:
        models, calls = [edgewise.Model(release) for release in self.releases], []
        for start in range(min(300, 3000 // batch)):
            triples = [
                dict(zip(("head", "relation", "tail"), self.rows[(start + at) % len(self.rows)], strict=True))
                for at in range(batch)
            ]
            slots = [x | {"tail": None} for x in triples]
            mix = [("predict", {"queries": slots}), ("score", {"triples": triples}), ("classify", {"triples": slots})]
            for operation, request in mix if batch == 1 else mix[:1]:
                calls.append((operation, request, {x.release.version: x.call(operation, request) for x in models}))
        return calls

    @contextmanager
    def load(self, users: int = 16, *, batch: int = 1, pause: float = 0.01, seconds: int = 1800) -> Iterator[dict]:
        """Callers on both protocols for as long as the block runs. Afterwards the dict has what they saw."""
        addresses = {"http": self.settings.url, "grpc": f"grpc://127.0.0.1:{self.settings.grpc_port}"}
        (self.folder / "calls.json").write_text(json.dumps(addresses | {"pause": pause, "calls": self._calls(batch)}))
        (self.folder / "started").unlink(missing_ok=True)
        command = [sys.executable, "-m", "locust", "-f", Path(__file__).with_name("checked.py"), "--headless"]
        command += ["-u", str(users), "-r", str(users), "-t", f"{seconds}s", "--only-summary", "-L", "ERROR"]
        seen: dict = {}
        with subprocess.Popen(
            command,
            env=os.environ | {"EDGEWISE_DRILL": str(self.folder)},
            stdout=subprocess.DEVNULL,
            stderr=(self.folder / "locust.log").open("wb"),
        ) as locust:
            try:
                wait_for((self.folder / "started").exists)
                time.sleep(1)
                yield seen
            finally:
                locust.terminate()
        seen |= json.loads((self.folder / "seen.json").read_text())
        for outcome, figures in seen.items():
            print(f"  Callers saw {outcome}: {figures}")
