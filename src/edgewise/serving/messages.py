"""The protobuf messages, compiled from edgewise.proto on first use."""

from functools import cache
from typing import Any

import grpc

from edgewise.engine.operations import OPERATIONS

SERVICE = "edgewise.v1.Edgewise"


@cache
def messages() -> Any:
    return grpc.protos("edgewise/serving/edgewise.proto")


def method(operation: str) -> tuple[str, Any, Any]:
    """An operation's RPC name, request class and reply class."""
    name = OPERATIONS[operation].request.__name__.removesuffix("Request")
    return name, getattr(messages(), f"{name}Request"), getattr(messages(), f"{name}Reply")


def as_plain(message: Any) -> dict[str, Any]:
    """The fields that are set, and every list, as plain values."""
    plain: dict[str, Any] = {name: [] for name in _lists(message.DESCRIPTOR)}
    for field, value in message.ListFields():
        if field.name in plain:
            value = [as_plain(item) for item in value] if field.message_type else list(value)
        elif field.message_type:
            value = as_plain(value)
        plain[field.name] = value
    return plain


@cache
def _lists(descriptor: Any) -> list[str]:
    return [field.name for field in descriptor.fields if field.is_repeated]


def call(channel: grpc.Channel, operation: str, request: dict[str, Any]) -> dict[str, Any]:
    """One call, with the request and reply as the HTTP API has them. Unset fields are left out."""
    name, request_class, reply_class = method(operation)
    stub = channel.unary_unary(f"/{SERVICE}/{name}", request_class.SerializeToString, reply_class.FromString)
    return as_plain(stub(request_class(**request)))
