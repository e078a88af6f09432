"""The BentoML service."""

import logging
from typing import Any

import bentoml

from edgewise.errors import InvalidInput
from edgewise.serving.http import Routes
from edgewise.serving.launch import check_port
from edgewise.serving.rpc import start_grpc
from edgewise.serving.settings import Settings
from edgewise.serving.worker import Worker

settings = Settings.from_environment()
worker = Worker()


class RoutedService(bentoml.Service):
    """Puts our routes ahead of BentoML's middleware.

    Its tracing, access log and metrics cost several times what an answer does, and its timeout never cancels
    its timers. Work per call is bounded by the request limits instead.
    """

    def to_asgi(self, *arguments: Any, **options: Any) -> Any:
        return Routes(super().to_asgi(*arguments, **options), worker)


CONFIG: dict[str, Any] = {
    "workers": settings.workers,
    "http": {"host": settings.host, "port": settings.port},
    "metrics": {"enabled": False},
    "logging": {"access": {"enabled": False}},
}


@bentoml.service(name="edgewise", service_class=RoutedService, **CONFIG)
class Edgewise:
    @bentoml.on_deployment
    def follow_champion() -> None:
        """Runs once, in the supervisor, before any worker starts."""
        from edgewise.serving.follower import follow

        if not settings.model:
            raise InvalidInput("Set EDGEWISE_MODEL to the name of the model to serve.")
        # Workers share the gRPC port, which would let a second server share it too, unnoticed.
        check_port(settings.host, settings.grpc_port)
        follow(settings.model)

    @bentoml.on_startup
    async def start(self) -> None:
        logging.getLogger("edgewise").setLevel(logging.INFO)
        await worker.start()
        self.grpc = await start_grpc(worker, settings.address(settings.grpc_port))

    @bentoml.on_shutdown
    async def stop(self) -> None:
        await self.grpc.stop(grace=10)
