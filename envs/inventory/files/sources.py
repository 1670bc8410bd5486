"""Finding the network that the option `network` names, and the files that it came from."""

import contextlib
import dataclasses
import json
import logging
import warnings
from pathlib import Path
from typing import Any

from jaxmarl_coop._io.text_file import as_csv
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.registry import INPUTS
from jaxmarl_coop.settings import user_path

from ..built_in import CHILDREN, built_in
from ..demand import History
from ..flows import shortages
from ..network import Network
from .columns import FILE_KEYS, Column
from .network_file import as_data, from_data, located
from .trained import trained_network

COPY = Path("network.yaml")
EXAMPLES = Path(__file__).parent.parent / "examples"
_DEPTH, _MOST_WARNINGS = 6, 5
_REPLACED = Path("network-0.1.0.yaml")
_log = logging.getLogger("jaxmarl_coop")


@dataclasses.dataclass(frozen=True)
class Source:
    """A Source holds a network, a name that finds it from any folder, and copies of its files."""

    network: Network
    name: int | str = dataclasses.field(compare=False)
    files: dict[Path, bytes] = dataclasses.field(default_factory=dict, compare=False)
    # How each node's sales file was read, so that a newer export can be read alike.
    columns: dict[str, Column] = dataclasses.field(default_factory=dict, compare=False)

    @property
    def inline(self) -> bool:
        """Whether the name is the network itself, as JSON."""
        return str(self.name).startswith("{")

    def self_contained(self) -> "Source":
        """Return this source if the package has it, and else its network as JSON, without sales."""
        if not self.inline and not Path(str(self.name)).is_absolute():
            return self
        network = self.network.without_sales()
        return Source(network, json.dumps(as_data(network), separators=(",", ":")))


def with_sales(network: Network, folder: Path) -> Source | None:
    """Return the copy in `folder`, if it is `network` with the sales that that one leaves out."""
    if not network.lacks_sales or not (folder / COPY).is_file():
        return None
    with contextlib.suppress(UserError), warnings.catch_warnings(action="ignore"):
        if (copy := find(str(folder / COPY))).network.without_sales() == network:
            return copy
    return None


def find(name: int | str) -> Source:
    """Find a built-in network by its size, an example, a file, or the JSON in a policy file."""
    if name in CHILDREN:
        return Source(built_in(int(name)), name)
    if (text := str(name)).startswith("{"):
        try:
            return _with_copy(from_data(json.loads(text), None)[0], text)
        except (json.JSONDecodeError, RecursionError) as error:
            raise UserError(f"network begins like JSON, but is not: {error}.") from None
    examples = {file.stem: file for file in sorted(EXAMPLES.glob("*.yaml"))}
    if text.lower() in examples:
        return _read(examples[text.lower()], text.lower())
    if not (path := user_path(text)).exists():
        nearby = [str(file) for file in sorted(path.parent.glob("*.y*ml"))]
        raise unknown("network or file", text, [*map(str, CHILDREN), *examples, *nearby])
    in_a_run = path.resolve().parts[-2:] == (INPUTS.name, COPY.name)
    return (_read_copy if in_a_run else _read)(path, str(path.resolve()))


def _read_copy(path: Path, name: str) -> Source:
    """Read a run's copy of its network, which must give the demand that the run trained on.

    Release 0.1.0 read some sales files otherwise, but its policies hold what it read.
    """
    trained = trained_network(path.resolve().parent.parent)
    if trained is None:
        return _read(path, name)
    try:
        source = _read(path, name)
        if _sales(source.network) == _sales(trained):
            return source
        cause = f"{path} does not give the demand that its run trained on."
    except UserError as error:
        cause = str(error)
    if trained.lacks_sales:
        raise UserError(f"{cause} Put the run's own files back, or train a new run on these.")
    warnings.warn(
        f"{cause} The run keeps the demand that it trained on, which its policy holds. If that "
        "was misread, train a new run on your own network file.",
        stacklevel=2,
    )
    # Resuming writes these files into the run, as the policies that it saves hold no sales.
    return Source(trained, name, {_REPLACED: path.read_bytes()} | _with_copy(trained, name).files)


def _sales(network: Network) -> dict[str, str]:
    """Return a digest of each node's history, by the node's name."""
    nodes = network.without_sales().nodes
    return {node.name: node.demand.digest for node in nodes if isinstance(node.demand, History)}


def _with_copy(network: Network, name: str) -> Source:
    """Write out the sales within a network given as JSON, as its policies will look for them."""
    if network.lacks_sales or not network.sampler.sources:
        return Source(network, name)
    data, files = as_data(network), {}
    for source in network.sampler.sources:
        own = [node["demand"] for node in data["nodes"].values() if node["demand"] != "none"]
        own = [demand for demand in own if demand.get("csv") == str(source.source)]
        file, header = f"history-{source.source}.csv", [f"sales {i}" for i in range(len(own))]
        columns = range(len(source.values)), *(demand.pop("values") for demand in own)
        files[Path(file)] = as_csv([["period", *header], *zip(*columns, strict=True)])
        for demand, column in zip(own, header, strict=True):
            demand |= {"csv": file, "column": column}
    files[COPY] = json.dumps(data, indent=1, ensure_ascii=False).encode()
    return Source(network, name, files)


def _read(path: Path, name: str) -> Source:
    from jaxmarl_coop._io import yaml_file  # Not above: importing a game loads only JAX and NumPy.

    data = yaml_file.read_yaml(path, _DEPTH, "a network file")
    with located(str(path)):
        network, loaded = from_data(data, path.parent)
    for report in loaded.reports:
        _log.info("%s", report)
    for warning in [] if network.lacks_sales else shortages(network)[:_MOST_WARNINGS]:
        warnings.warn(f"{path.name}: {warning}", stacklevel=2)

    # A history that lies outside the file's folder moves beside the copy, which then names it so.
    files, moved = {COPY: path.read_bytes()}, {}
    for number, (written, file) in enumerate(loaded.files.items()):
        place = Path(written)
        if place.is_absolute() or {"..", "~"} & set(place.parts) or "\\" in written:
            moved[written] = str(place := Path(f"history-{number}-{file.name}"))
        files[place] = file.read_bytes()
    if moved:
        files[COPY] = yaml_file.as_yaml(_renamed(data, moved)).encode()
    return Source(network, name, files, loaded.columns)


def _renamed(data: Any, moved: dict[str, str]) -> Any:
    """Return a network file's content, with the new name of each history that has `moved`."""
    if not isinstance(data, dict):
        return data
    renamed = {key: _renamed(value, moved) for key, value in data.items()}
    for key in (key for key in data if key.strip().lower() in FILE_KEYS):
        with contextlib.suppress(KeyError, AttributeError):
            renamed[key] = moved[data[key].strip()]
    return renamed
