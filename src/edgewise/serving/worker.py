"""A call's way through a worker, for both transports: access, limits, the choice of release, and its record."""

import asyncio
import itertools
import logging
import re
import secrets
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from edgewise.devices import pick_device
from edgewise.engine.operations import READ, Operation
from edgewise.errors import DeadlineExceeded, EdgewiseError, InvalidInput, Overloaded
from edgewise.journal.live import Live
from edgewise.serving import metrics
from edgewise.serving.access import Guard
from edgewise.serving.challenger import Challenger, agree, item_errors
from edgewise.serving.logs import Tracer, failure
from edgewise.serving.merging import Merger
from edgewise.serving.settings import Settings
from edgewise.serving.stage import Stage
from edgewise.threads import check_deadline, deadline

log = logging.getLogger(__name__)

INLINE_ANSWERS = 80
TOKEN_SECONDS, OWN_WRITE_SECONDS, LONG_TURN_SECONDS = 0.5, 1.0, 0.01
_LATE = "deadline"
_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")

Document = dict[str, Any]


@dataclass(slots=True)
class Call:
    protocol: str
    operation: Operation
    headers: dict[bytes, bytes]  # or gRPC's metadata
    read: Callable[[], Awaitable[Any]]  # the request, which is read only once the caller is let in
    encode: Callable[[Document], bytes]
    request_id: bytes
    seconds: float | None = None  # that the transport allows
    version: int | None = None
    caller: str | None = None


class Worker:
    stage: Stage

    def __init__(self, settings: Settings) -> None:
        self.settings, self.guard, self.merger = settings, Guard(settings), Merger()
        self.tracer: Tracer | None = None
        self._turn: list[float] = []  # when this turn of the event loop began
        self._active, self._ids, self._prefix = 0, itertools.count(1), secrets.token_hex(6).encode()

    async def start(self) -> None:
        sys.setswitchinterval(0.001)  # so that threads with large calls hand the event loop its turn sooner
        self.guard.refresh()
        self.tracer = Tracer() if Tracer.wanted() else None
        self.stage = Stage(pick_device(self.settings.device))
        await self.stage.start()
        self.stage.in_background(self._follow_tokens())

    async def _follow_tokens(self) -> None:
        while True:
            await asyncio.sleep(TOKEN_SECONDS)
            self.guard.refresh()

    def request_id(self, headers: dict[bytes, bytes]) -> bytes:
        given = headers.get(b"x-request-id")
        return given if given and _REQUEST_ID.fullmatch(given) else b"%s-%x" % (self._prefix, next(self._ids))

    async def answer(self, call: Call) -> bytes:
        """From one release. Raises only `EdgewiseError`."""
        started, outcome, admitted = time.perf_counter(), "cancelled", False
        call.version = self.stage.champion.release.version
        try:
            call.caller = self.guard.admit(call.headers.get(b"authorization", b""), call.operation.access)
            if self._active >= self.settings.concurrency:
                raise Overloaded("The server has too many calls at once. Try again shortly.")
            self._active, admitted = self._active + 1, True
            deadline.set(time.monotonic() + self._seconds(call))
            request = await call.read()
            if self._backlogged(started):
                await asyncio.sleep(0)
            checked = call.operation.check(request)
            body = await (self._read if call.operation.access == READ else self._write)(call, checked)
            outcome = "ok"
            return body
        except EdgewiseError as error:
            outcome = error.code
            raise
        except Exception as error:
            outcome = EdgewiseError.code
            log.error("Call %s failed.", call.request_id.decode(), extra=failure(error))
            raise EdgewiseError("The server failed to answer. Its log has the cause.") from error
        finally:
            self._active -= admitted
            self._record(call, outcome, time.perf_counter() - started)

    def _backlogged(self, now: float) -> bool:
        """Small calls never wait on anything. So in a long turn of the loop they step back, to count as queued."""
        if not self._turn:
            self._turn.append(now)
            asyncio.get_running_loop().call_soon(self._turn.clear)
        return now - self._turn[0] > LONG_TURN_SECONDS

    def _seconds(self, call: Call) -> float:
        try:
            seconds = float(call.headers.get(b"x-timeout-seconds") or call.seconds or "inf")
        except ValueError:
            seconds = 0
        if not seconds > 0:
            raise InvalidInput("X-Timeout-Seconds must be a number above 0.")
        return min(seconds, self.settings.timeout)

    def _record(self, call: Call, outcome: str, seconds: float) -> None:
        metrics.count_call(call.protocol, call.operation.name, call.version, outcome, seconds)
        # A line for each refusal would only add to an overload.
        logged = self.settings.log_calls == "all" or outcome not in ("ok", Overloaded.code)
        if logged or self.tracer:
            fields = {
                "request_id": call.request_id.decode(),
                "protocol": call.protocol,
                "operation": call.operation.name,
                "outcome": outcome,
                "version": call.version,
                "caller": call.caller,
                "ms": round(1000 * seconds, 3),
            }
            if logged:
                log.info("call", extra={"fields": fields})
            if self.tracer:
                self.tracer.record(fields, call.headers, time.time_ns() - int(seconds * 1e9))

    async def _run(
        self, live: Live, operation: Operation, checked: Document, encode: Callable[[Document], bytes]
    ) -> tuple[Document, bytes]:
        def work() -> tuple[Document, bytes]:
            check_deadline()
            return (reply := operation.answer(live, checked)), encode(reply)

        # A hop to a thread costs more than a small call. A large or slow one must not hold up the others.
        small = len(checked[operation.items]) * checked.get("k", 10) <= INLINE_ANSWERS and not checked.get("reasons")
        if not small or live.scorer.slow:
            return await in_time(self.stage.in_thread(work))
        if not (live.scorer.device and operation.name == "predict"):
            return work()
        reply = await in_time(
            self.merger.answer(
                live, checked, lambda merged: self.stage.in_thread(lambda: operation.answer(live, merged))
            )
        )
        return reply, encode(reply)

    async def _read(self, call: Call, checked: Document) -> bytes:
        operation, champion, challenger = call.operation, self.stage.champion, self.stage.challenger
        call.version = champion.release.version
        if challenger and challenger.may_compare():
            self.stage.in_background(self._compare(champion, challenger, operation, checked))
        if not (challenger and challenger.takes(call.headers.get(b"x-edgewise-key"), checked[operation.items])):
            return (await self._run(champion, operation, checked, call.encode))[1]
        version, errors, body = challenger.live.release.version, float("inf"), b""
        try:
            reply, body = await self._run(challenger.live, operation, checked, call.encode)
            errors = item_errors(reply)
        except DeadlineExceeded:
            challenger.answered(failed=self._seconds(call) == self.settings.timeout)
            raise
        except Exception as error:
            if not isinstance(error, EdgewiseError):
                log.error("The canary failed call %s.", call.request_id.decode(), extra=failure(error))
        if errors:
            # What the canary can't answer the champion may, and then the caller never sees the failure.
            theirs, their_body = await self._run(champion, operation, checked, call.encode)
            if item_errors(theirs) < errors:
                challenger.answered(failed=True)
                metrics.count_call(call.protocol, operation.name, version, "fell_back", 0)
                return their_body
        challenger.answered(failed=False)
        call.version = version
        return body

    async def _compare(self, champion: Live, challenger: Challenger, operation: Operation, checked: Document) -> None:
        """Both answer the same call again, apart from its caller. They are counted under the protocol `shadow`."""
        deadline.set(time.monotonic() + self.settings.timeout)

        def timed(live: Live) -> tuple[Document | None, float]:
            started, reply = time.perf_counter(), None
            with suppress(Exception):
                reply = operation.answer(live, checked)
            return reply, time.perf_counter() - started

        (theirs, before), (ours, after) = await self.stage.in_thread(lambda: (timed(champion), timed(challenger.live)))
        challenger.compared(before + after, (before, after) if ours and theirs else None)
        if theirs:
            version, failed = challenger.live.release.version, not ours or item_errors(ours) > item_errors(theirs)
            metrics.count_call("shadow", operation.name, champion.release.version, "ok", before)
            metrics.count_call("shadow", operation.name, version, "failed" if failed else "ok", after)
            if ours:
                metrics.count_agreement(version, operation.name, list(map(agree, ours["results"], theirs["results"])))

    async def _write(self, call: Call, checked: Document) -> bytes:
        """It is checked against what other workers have written, and this worker's next read sees it."""
        await self.catch_up()
        live = self.stage.champion
        call.version = live.release.version
        body = await self.stage.in_thread(lambda: call.encode(call.operation.answer(live, checked, call.caller)))
        await self.catch_up()
        return body

    async def catch_up(self) -> None:
        await asyncio.wait([self.stage.in_background(self.stage.catch_up())], timeout=OWN_WRITE_SECONDS)


async def in_time(work: Awaitable[Any]) -> Any:
    """The caller hears at its deadline. The work itself stops at its next check."""
    # asyncio.timeout does the same, at several times the cost, and every call comes through here.
    task: Any = asyncio.current_task()
    timer = task.get_loop().call_later(deadline.get() - time.monotonic(), task.cancel, _LATE)
    try:
        return await work
    except asyncio.CancelledError as error:
        if error.args != (_LATE,):
            raise
        task.uncancel()
        raise DeadlineExceeded from None
    finally:
        timer.cancel()
