"""A server's settings. They travel in the environment, so a built Bento takes the same ones."""

import os
from dataclasses import dataclass

from edgewise.errors import InvalidInput

MAX_WORKERS = 256


@dataclass(frozen=True)
class Settings:
    """Each field is read from `EDGEWISE_` and its name in capitals."""

    model: str = ""
    host: str = "127.0.0.1"
    port: int = 3000
    grpc_port: int = 50051
    workers: int = 1

    def __post_init__(self) -> None:
        if not (0 < self.port < 65536 and 0 < self.grpc_port < 65536) or self.port == self.grpc_port:
            raise InvalidInput("The HTTP and gRPC ports must differ, and be from 1 to 65535.")
        if not 1 <= self.workers <= MAX_WORKERS:
            raise InvalidInput(f"workers must be from 1 to {MAX_WORKERS}.")

    @classmethod
    def from_environment(cls) -> "Settings":
        given = {name: os.environ.get(f"EDGEWISE_{name.upper()}") or usual for name, usual in vars(cls()).items()}
        return cls(**{name: type(usual)(given[name]) for name, usual in vars(cls()).items()})

    def as_environment(self) -> dict[str, str]:
        return {f"EDGEWISE_{name.upper()}": str(value) for name, value in vars(self).items()}

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
