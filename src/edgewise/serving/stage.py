"""One worker's loaded releases, kept in step with the board and the journal."""

import asyncio
import gc
import logging
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

from edgewise.engine.warming import warm_up
from edgewise.errors import BadRelease, Unavailable
from edgewise.journal.live import Live
from edgewise.journal.store import Journal
from edgewise.release.cache import Target, cache_folder
from edgewise.release.storage import load_release, read_manifest
from edgewise.serving import board, metrics
from edgewise.serving.challenger import Challenger
from edgewise.serving.logs import failure

log = logging.getLogger(__name__)

POLL_SECONDS, JOURNAL_SECONDS, RETRY_SECONDS = 0.05, 0.1, 5.0
THREADS = 8
ENTRIES_AT_ONCE = 200  # between these, small calls get their turn
PATIENCE = 0.1

Answer = TypeVar("Answer")


class Stage:
    """Entries are applied on the event loop, while no thread reads. So every call sees one state."""

    champion: Live
    challenger: Challenger | None = None

    def __init__(self, device: str | None) -> None:
        self.device, self._supervisor = device, os.getppid()
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="edgewise-call")
        self._readers, self._idle, self._open, self._applying = 0, asyncio.Event(), asyncio.Event(), asyncio.Lock()
        self._idle.set()
        self._open.set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failed: dict[str, float] = {}  # when each manifest that wouldn't load may be tried again
        self._journal_trouble = False

    async def start(self) -> None:
        """It is not ready until some release has loaded."""
        while True:
            pointer = board.read(board.POINTER) or {"champions": [], "early": True}
            if live := await self._first_that_loads(pointer["champions"]):
                break
            if not pointer.get("early"):
                board.give_up(BadRelease("No release could be loaded. The log has the cause."), self._supervisor)
            # A starting worker doesn't act on signals, so it must notice by itself that it is not wanted.
            if os.getppid() != self._supervisor or board.read(board.FAILURE):
                os._exit(1)
            self._failed.clear()
            await asyncio.sleep(POLL_SECONDS * (10 if pointer["champions"] else 0.5))
        self._switch(live)
        gc.freeze()
        self.in_background(self._follow_board())
        self.in_background(self._follow_journal())

    async def _first_that_loads(self, targets: list[Target]) -> Live | None:
        for target in targets:
            if live := await self._load(target, []):
                return live
        return None

    def in_background(self, work: Any) -> asyncio.Task[Any]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def in_thread(self, work: Callable[[], Answer]) -> Answer:
        """Run a reader. It counts as one until its thread is done, even if its caller has gone."""
        while not self._open.is_set():
            await self._open.wait()
        self._readers += 1
        self._idle.clear()
        future = asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, work)
        future.add_done_callback(self._reader_done)
        return await asyncio.shield(future)

    def _reader_done(self, future: asyncio.Future[Any]) -> None:
        future.exception()  # counts as retrieved, should nobody be waiting
        self._readers -= 1
        if not self._readers:
            self._idle.set()

    async def _drain(self) -> None:
        """Hold new readers back until the others are done. Behind a slow one, they are let through now and then."""
        patience = PATIENCE
        while self._readers:
            self._open.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._idle.wait(), patience)
            self._open.set()
            if self._readers:
                await asyncio.sleep(PATIENCE)
                patience = min(2 * patience, 20 * PATIENCE)

    async def catch_up(self, *lives: Live) -> None:
        """While the journal can't be read, calls are answered from what has been."""
        async with self._applying:
            try:
                for live in lives or self._lives():
                    pages, end = await asyncio.to_thread(live.unread)
                    while end > live.replay.position and (page := await asyncio.to_thread(next, pages, None)):
                        for start in range(0, len(page), ENTRIES_AT_ONCE):
                            await self._drain()
                            live.replay.apply(page[start : start + ENTRIES_AT_ONCE])
                            await asyncio.sleep(0)
                    live.reach(end)
                self._journal_trouble = False
            except Exception as error:
                if not self._journal_trouble:
                    log.error("Answering from the journal as last read.", extra=failure(error))
                self._journal_trouble = True
            metrics.set_trouble("journal", self._journal_trouble)

    def _lives(self) -> list[Live]:
        return [self.champion, *([self.challenger.live] if self.challenger else [])]

    async def _follow_journal(self) -> None:
        while True:
            await asyncio.sleep(JOURNAL_SECONDS)
            await self.catch_up()

    async def _follow_board(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if os.getppid() != self._supervisor:  # BentoML leaves a worker running when its supervisor is killed
                return signal.raise_signal(signal.SIGTERM)
            if not (pointer := board.read(board.POINTER)):
                continue
            wanted, trial = pointer["champions"][0], pointer["challenger"]
            if wanted["version"] != self.champion.release.version and (live := await self._load(wanted, self._lives())):
                self._switch(live)
            if trial and (board.read(board.WITHDRAWN) or {}).get("id") == trial["id"]:
                trial = None
            if (trial and trial["id"]) != (self.challenger and self.challenger.trial):
                live = trial and await self._load(trial, self._lives())
                self.challenger = Challenger(live, trial["id"], trial["share"]) if live else None
            metrics.set_trouble("registry", pointer["trouble"])
            metrics.set_trouble("release", wanted["version"] != self.champion.release.version)

    async def _load(self, target: Target, loaded: list[Live]) -> Live | None:
        """A release that won't load never replaces one that works."""
        now = asyncio.get_running_loop().time()
        if now < self._failed.get(target["manifest"], 0):
            return None
        try:
            live = await asyncio.to_thread(load, target, loaded, self.device)
        except Exception as error:
            self._failed[target["manifest"]] = now + RETRY_SECONDS
            log.error("Version %s won't load.", target["version"], extra=failure(error))
            return None
        await self.catch_up(live)
        return live

    def _switch(self, live: Live) -> None:
        self.champion = live
        metrics.set_version(live.release.version or 0)
        log.info("Serving %s/%s", live.release.name, live.release.version)


def load(target: Target, loaded: list[Live], device: str | None) -> Live:
    """Checked against its digests, with the journal replayed, and warm. A new calibration shares loaded weights."""
    manifest = read_manifest(path := cache_folder() / target["manifest"])
    release = load_release(manifest, path.parent, target["version"], [x.release for x in loaded])
    for live in loaded:
        if live.release.scorer is release.scorer:
            return live.recalibrated(release)
    live = Live(release, Journal(manifest["name"]), device)
    with suppress(Unavailable):
        live.catch_up()
    warm_up(live)
    return live
