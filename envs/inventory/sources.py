"""Finding the network that the option `network` names, and the files that it came from."""

import contextlib
import dataclasses
import json
import warnings
from pathlib import Path
from typing import Any

from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.settings import user_path

from .built_in import CHILDREN, built_in
from .flows import shortages
from .network import Network
from .network_data import from_data

COPY = Path("network.yaml")
EXAMPLES = Path(__file__).parent / "examples"
_DEPTH, _MOST_WARNINGS = 6, 5


@dataclasses.dataclass(frozen=True)
class Source:
    """A network, the name that finds it from any folder, and copies of its files by path."""

    network: Network
    name: int | str = dataclasses.field(compare=False)
    files: dict[Path, bytes] = dataclasses.field(default_factory=dict, compare=False)

    @property
    def inline(self) -> bool:
        """Whether the name is the network itself, as JSON."""
        return str(self.name).startswith("{")


def find(name: int | str) -> Source:
    """A built-in network by its size, an example, a file, or the JSON that a policy file holds."""
    if name in CHILDREN:
        return Source(built_in(int(name)), name)
    if (text := str(name)).startswith("{"):
        try:
            return Source(from_data(json.loads(text), None)[0], text)
        except (json.JSONDecodeError, RecursionError) as error:
            raise UserError(f"network begins like JSON, but is not: {error}.") from None
    examples = {file.stem: file for file in sorted(EXAMPLES.glob("*.yaml"))}
    if text.lower() in examples:
        return _read(examples[text.lower()], text.lower())
    if not (path := user_path(text)).exists():
        nearby = [str(file) for file in sorted(path.parent.glob("*.y*ml"))]
        raise unknown("network or file", text, [*map(str, CHILDREN), *examples, *nearby])
    return _read(path, str(path.resolve()))


def _read(path: Path, name: str) -> Source:
    from jaxmarl_coop import yaml_file  # Not above: importing a game loads only JAX and NumPy.

    data = yaml_file.read_yaml(path, _DEPTH, "a network file")
    try:
        network, histories = from_data(data, path.parent)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    for warning in shortages(network)[:_MOST_WARNINGS]:
        warnings.warn(f"{path.name}: {warning}", stacklevel=2)

    # A history that lies outside the file's folder moves beside the copy, which then names it so.
    files, moved = {COPY: path.read_bytes()}, {}
    for number, (written, file) in enumerate(histories.items()):
        place = Path(written)
        if place.is_absolute() or {"..", "~"} & set(place.parts) or "\\" in written:
            moved[written] = str(place := Path(f"history-{number}-{file.name}"))
        files[place] = file.read_bytes()
    if moved:
        files[COPY] = yaml_file.as_yaml(_renamed(data, moved)).encode()
    return Source(network, name, files)


def _renamed(data: Any, moved: dict[str, str]) -> Any:
    if not isinstance(data, dict):
        return data
    renamed = {key: _renamed(value, moved) for key, value in data.items()}
    for key in (key for key in data if key.strip().lower() == "csv"):
        with contextlib.suppress(KeyError, AttributeError):
            renamed[key] = moved[data[key].strip()]
    return renamed
