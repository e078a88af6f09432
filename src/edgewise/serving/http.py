"""The HTTP routes, as a plain ASGI application around BentoML's."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import orjson

from edgewise.engine.operations import OPERATIONS, READ
from edgewise.engine.schemas import MAX_BODY_BYTES
from edgewise.errors import EdgewiseError, InvalidInput, NotFound, TooLarge
from edgewise.serving.console.pages import CONTENT_POLICY, Console, assets
from edgewise.serving.logs import failure
from edgewise.serving.metrics import metrics_page, write_calls
from edgewise.serving.openapi import openapi_document
from edgewise.serving.worker import Call, Worker, in_time
from edgewise.threads import deadline

log = logging.getLogger(__name__)

JSON = b"application/json"
PROBES = ("/livez", "/readyz", "/healthz")
_ERROR_HEADERS = {401: (b"www-authenticate", b"Bearer"), 429: (b"retry-after", b"1"), 503: (b"retry-after", b"1")}

Page = Callable[[dict[str, str]], Awaitable[Any]]  # from the query's fields to a document, or to a type and bytes


class WrongMethod(InvalidInput):
    code, status = "method_not_allowed", 405


class Routes:
    """Answers everything but the probes, so BentoML's own pages, one of which loads a tracker, stay out of reach."""

    def __init__(self, app: Any, worker: Worker) -> None:
        self.app, self.worker = app, worker
        self.operations = {operation.route: operation for operation in OPERATIONS.values()}
        # These hold nothing of the user's, so they need no token.
        self.files = dict.fromkeys(("/openapi.json", "/docs.json"), (JSON, openapi_document)) | assets()
        self.pages: dict[str, Page] = {"/v1/release": self._release, "/metrics": self._metrics, "/": self._index}
        self.pages |= Console(worker).pages()

    async def _release(self, _: dict[str, str]) -> dict[str, Any]:
        live, challenger = self.worker.stage.champion, self.worker.stage.challenger
        trial = challenger and {"version": challenger.live.release.version, "share": challenger.share}
        return await self.worker.stage.in_thread(live.describe) | {"challenger": trial}

    async def _metrics(self, query: dict[str, str]) -> tuple[bytes, bytes]:
        write_calls()
        journal = (await self._release(query))["journal"]
        return b"text/plain; version=0.0.4; charset=utf-8", await asyncio.to_thread(metrics_page, journal)

    async def _index(self, _: dict[str, str]) -> dict[str, Any]:
        return {"post": list(self.operations), "get": ["/ui", "/v1/release", "/openapi.json", "/metrics", *PROBES]}

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self.app(scope, receive, send)
        path, given, worker = scope["path"], dict(scope["headers"]), self.worker
        status, kind, request_id = 200, JSON, worker.request_id(given)
        headers = [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]
        try:
            operation = self.operations.get(path)
            worker.guard.check_origin(scope["server"][0], given, page=path in self.files)
            if operation is None and path not in self.pages and path not in self.files:
                raise NotFound("There is no such route. GET / lists them.")
            if scope["method"] != (method := "POST" if operation else "GET"):
                headers.append((b"allow", method.encode()))
                raise WrongMethod(f"{path} takes {method}.")
            if operation:
                read = partial(_read_body, given, receive)
                body = await worker.answer(Call("http", operation, given, read, orjson.dumps, request_id))
            else:
                kind, body = await self._page(path, given, scope["query_string"])
                headers += [(b"content-security-policy", CONTENT_POLICY), (b"cache-control", b"no-store")]
        except EdgewiseError as error:
            status, body = error.status, orjson.dumps(error.as_json())
            headers += [_ERROR_HEADERS[status]] if status in _ERROR_HEADERS else []
        headers += [(b"content-type", kind), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    async def _page(self, path: str, headers: dict[bytes, bytes], query: bytes) -> tuple[bytes, bytes]:
        if path in self.files:
            return self.files[path][0], self.files[path][1]()
        self.worker.guard.admit(headers.get(b"authorization", b""), READ)
        deadline.set(time.monotonic() + self.worker.settings.timeout)
        try:
            page = await self.pages[path](dict(parse_qsl(query.decode("latin-1"))))
        except EdgewiseError:
            raise
        except Exception as error:
            log.error("%s failed.", path, extra=failure(error))
            raise EdgewiseError("The server failed to answer. Its log has the cause.") from error
        return page if isinstance(page, tuple) else (JSON, orjson.dumps(page))


async def _read_body(headers: dict[bytes, bytes], receive: Any) -> bytes:
    """A body that declares too great a length is refused unread, and one that trickles in runs out of time."""
    declared, chunks, size = int(headers.get(b"content-length", 0)), [], 0
    while max(declared, size) <= MAX_BODY_BYTES:
        message = await in_time(receive())
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if not message.get("more_body") and size <= MAX_BODY_BYTES:
            return b"".join(chunks)
    raise TooLarge(f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send smaller batches.")
