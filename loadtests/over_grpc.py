"""EDGEWISE_GRAPH=GRAPH locust -f loadtests/over_grpc.py --headless -u 16 -t 30s"""

import time

from grpc.experimental import gevent
from locust import User, task
from workload import fault, next_call

from edgewise import Client, EdgewiseError

# Locust patches sockets, and gRPC hangs unless it is told.
gevent.init_gevent()


class Caller(User):
    host = "127.0.0.1:50051"

    def on_start(self) -> None:
        self.client = Client(self.host if "://" in self.host else f"grpc://{self.host}")

    @task
    def call(self) -> None:
        (operation, request), started = next_call(), time.perf_counter()
        try:
            message = fault(self.client.call(operation, request))
        except EdgewiseError as error:
            message = str(error)
        self.environment.events.request.fire(
            request_type="grpc",
            name=operation,
            response_time=1000 * (time.perf_counter() - started),
            response_length=0,
            exception=message and RuntimeError(message),
        )
