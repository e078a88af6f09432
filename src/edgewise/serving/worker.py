"""One worker's loaded release, and the calls that both transports make on it."""

import asyncio
import gc
import json
import logging
import os
import signal
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from edgewise.engine.operations import Operation, warm_up
from edgewise.errors import EdgewiseError
from edgewise.release.release import Release
from edgewise.release.storage import load_release, read_manifest

log = logging.getLogger(__name__)

POINTER_VARIABLE = "EDGEWISE_RELEASE_POINTER"
POLL_SECONDS = 0.1
INLINE_ANSWERS = 80
LATENCY_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)

Encoded = TypeVar("Encoded")


class Worker:
    release: Release

    async def start(self) -> None:
        """Load the release, then follow the pointer. A failure here stops the worker."""
        self._pointer, self._supervisor = Path(os.environ[POINTER_VARIABLE]), os.getppid()
        self._pointed = self._pointer.read_text()
        self._switch(_load(self._pointed))
        gc.freeze()
        self._following = asyncio.create_task(self._follow())

    async def _follow(self) -> None:
        while os.getppid() == self._supervisor:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if (pointed := self._pointer.read_text()) != self._pointed:
                    self._pointed = pointed
                    self._switch(await asyncio.to_thread(_load, pointed))
            except Exception as error:  # a release that won't load never replaces one that works
                log.error("Still serving version %s. %s", self.release.version, error)
        # BentoML leaves a worker running when its supervisor is killed.
        signal.raise_signal(signal.SIGTERM)

    def _switch(self, release: Release) -> None:
        self.release = release
        _metrics()[2].set(release.version)
        log.info("Serving %s/%s", release.name, release.version)

    async def call(
        self, protocol: str, operation: Operation, request: Any, encode: Callable[[dict[str, Any]], Encoded]
    ) -> Encoded:
        """Answer from one release, however long it takes. Raises only `EdgewiseError`."""
        release, started, outcome = self.release, time.perf_counter(), "ok"
        try:
            checked = operation.check(request)
            # A hop to a thread costs more than a small call. A large one must not hold up the others.
            answers = len(checked[operation.items]) * checked.get("k", 10)
            if answers <= INLINE_ANSWERS and not checked.get("reasons"):
                return encode(operation.answer(release, checked))
            return await asyncio.to_thread(lambda: encode(operation.answer(release, checked)))
        except EdgewiseError as error:
            outcome = error.code
            raise
        except Exception as error:
            outcome = EdgewiseError.code
            log.exception("%s failed", operation.name)
            raise EdgewiseError("The server failed to answer. Its log has the cause.") from error
        finally:
            calls, seconds = _series(protocol, operation.name, outcome)
            calls.inc()
            seconds.observe(time.perf_counter() - started)


def _load(pointed: str) -> Release:
    target = json.loads(pointed)
    path = Path(target["manifest"])
    release = load_release(read_manifest(path), path.parent, target["version"])
    warm_up(release)
    return release


@cache
def _metrics() -> tuple[Any, Any, Any]:
    """Made on first use, once BentoML has named the folder through which workers share them."""
    from prometheus_client import Counter, Gauge, Histogram

    labels = ["protocol", "operation"]
    return (
        Counter("edgewise_requests", "Calls answered or refused.", [*labels, "outcome"]),
        Histogram("edgewise_request_seconds", "Time to answer a call.", labels, buckets=LATENCY_BUCKETS),
        Gauge("edgewise_release_version", "The version most recently loaded.", multiprocess_mode="mostrecent"),
    )


@cache
def _series(protocol: str, operation: str, outcome: str) -> tuple[Any, Any]:
    calls, seconds, _ = _metrics()
    return calls.labels(protocol, operation, outcome), seconds.labels(protocol, operation)


def metrics_page() -> bytes:
    from prometheus_client import CollectorRegistry, generate_latest, multiprocess

    multiprocess.MultiProcessCollector(registry := CollectorRegistry())
    return generate_latest(registry)
