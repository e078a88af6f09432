"""The Bento's entry point. A Bento carries the package's source, since no index has it."""

import sys
import tomllib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "src"))

import bentoml

from edgewise.serving.service import Edgewise

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
Edgewise.image = bentoml.images.Image().python_packages(*project["dependencies"])
