"""EDGEWISE_GRAPH=GRAPH locust -f loadtests/over_grpc.py --headless -u 16 -t 30s"""

import time

import grpc
from grpc.experimental import gevent
from locust import User, task
from workload import fault, next_call

from edgewise.serving.messages import call

# Locust patches sockets, and gRPC hangs unless it is told.
gevent.init_gevent()


class Caller(User):
    host = "127.0.0.1:50051"

    def on_start(self) -> None:
        # A connection of its own, so that users spread over the workers.
        self.channel = grpc.insecure_channel(self.host, [("grpc.use_local_subchannel_pool", 1)])

    @task
    def call(self) -> None:
        (operation, request), started = next_call(), time.perf_counter()
        try:
            message = fault(call(self.channel, operation, request))
        except grpc.RpcError as error:
            message = error.details()
        self.environment.events.request.fire(
            request_type="grpc",
            name=operation,
            response_time=1000 * (time.perf_counter() - started),
            response_length=0,
            exception=message and RuntimeError(message),
        )
