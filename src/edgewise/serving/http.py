"""The HTTP routes, as a plain ASGI application around BentoML's."""

from collections.abc import Callable
from typing import Any

import orjson

from edgewise.engine.operations import OPERATIONS
from edgewise.engine.schemas import MAX_BODY_BYTES
from edgewise.errors import EdgewiseError, InvalidInput, NotFound, TooLarge
from edgewise.serving.openapi import openapi_document
from edgewise.serving.worker import Worker, metrics_page

JSON = b"application/json"
PROBES = ("/livez", "/readyz", "/healthz")


class WrongMethod(InvalidInput):
    code, status = "method_not_allowed", 405


class Routes:
    """Answers everything but the probes, so BentoML's own pages, one of which loads a tracker, stay out of reach."""

    def __init__(self, app: Any, worker: Worker) -> None:
        self.app, self.worker = app, worker
        self.operations = {operation.route: operation for operation in OPERATIONS.values()}
        self.pages: dict[str, tuple[bytes, Callable[[], bytes]]] = {
            "/v1/release": (JSON, lambda: orjson.dumps(worker.release.describe())),
            "/metrics": (b"text/plain; version=0.0.4; charset=utf-8", metrics_page),
            "/openapi.json": (JSON, openapi_document),
            "/docs.json": (JSON, openapi_document),
            "/": (JSON, lambda: orjson.dumps({"post": list(self.operations), "get": [*self.pages, *PROBES]})),
        }

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self.app(scope, receive, send)
        path, status, kind, headers = scope["path"], 200, JSON, []
        try:
            operation = self.operations.get(path)
            if operation is None and path not in self.pages:
                raise NotFound("There is no such route. GET / lists them.")
            if scope["method"] != (method := "POST" if operation else "GET"):
                headers.append((b"allow", method.encode()))
                raise WrongMethod(f"{path} takes {method}.")
            if operation:
                body = await self.worker.call("http", operation, await _read_body(scope, receive), orjson.dumps)
            else:
                kind, page = self.pages[path]
                body = page()
        except EdgewiseError as error:
            status, body = error.status, orjson.dumps(error.as_json())
        headers += [
            (b"content-type", kind),
            (b"content-length", b"%d" % len(body)),
            (b"x-content-type-options", b"nosniff"),
        ]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body})


async def _read_body(scope: dict[str, Any], receive: Any) -> bytes:
    """A body that declares too great a length is refused unread."""
    declared = next((int(value) for name, value in scope["headers"] if name == b"content-length"), 0)
    chunks, size = [], 0
    while max(declared, size) <= MAX_BODY_BYTES:
        message = await receive()
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if not message.get("more_body") and size <= MAX_BODY_BYTES:
            return b"".join(chunks)
    raise TooLarge(f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send smaller batches.")
