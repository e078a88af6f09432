"""The gRPC server that each worker runs beside HTTP, with health and reflection."""

from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from edgewise.engine.operations import OPERATIONS, Operation
from edgewise.engine.schemas import MAX_BODY_BYTES
from edgewise.errors import EdgewiseError
from edgewise.serving.messages import SERVICE, as_plain, method
from edgewise.serving.worker import Worker

STATUS_CODES = {400: grpc.StatusCode.INVALID_ARGUMENT, 413: grpc.StatusCode.RESOURCE_EXHAUSTED}


async def start_grpc(worker: Worker, address: str) -> grpc.aio.Server:
    server = grpc.aio.server(options=[("grpc.max_receive_message_length", MAX_BODY_BYTES)])
    handlers = {method(name)[0]: _handler(worker, operation) for name, operation in OPERATIONS.items()}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
    checks = health.aio.HealthServicer()
    await checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    server.add_insecure_port(address)
    await server.start()
    return server


def _handler(worker: Worker, operation: Operation) -> Any:
    _, request_class, reply_class = method(operation.name)

    def encode(reply: dict[str, Any]) -> bytes:
        return reply_class(**reply).SerializeToString()

    async def answer(payload: bytes, context: Any) -> bytes:
        try:
            return await worker.call("grpc", operation, as_plain(request_class.FromString(payload)), encode)
        except DecodeError:
            return await context.abort(
                grpc.StatusCode.INVALID_ARGUMENT, f"The message is not a {request_class.__name__}."
            )
        except EdgewiseError as error:
            return await context.abort(STATUS_CODES.get(error.status, grpc.StatusCode.INTERNAL), str(error))

    return grpc.unary_unary_rpc_method_handler(answer)
