"""Reads a compiled program's text, to find each operation's stage and its matrix arithmetic."""

import dataclasses
import math
import re

# The cores name their parts with `jax.named_scope`. Of nested ones, the innermost counts.
STAGES = ("stepping", "observing", "acting", "sampling", "gradient", "optimiser")
EXCHANGE, OTHER = "exchange", "other"
_STAGE = re.compile(rf"\b({'|'.join(STAGES)})\b")
_COMPUTATION = re.compile(r"^(?:ENTRY )?%(\S+) .*?\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_OPERATION = re.compile(r"\s*(?:ROOT )?%(\S+) = (.*?) ([a-z][\w-]*)\((.*)")


@dataclasses.dataclass
class Operation:
    """An Operation is one instruction of the program. A fusion stands for all that is in it."""

    kind: str
    shape: tuple[int, ...]  # of its first result
    stage: str | None
    flops: int  # of its matrix products, for one execution


def operations(text: str) -> dict[str, Operation]:
    """Return the program's operations by name."""
    found: dict[str, Operation] = {}
    computations: dict[str, list[Operation]] = {}
    for computation, body in _COMPUTATION.findall(text):
        own = computations[computation] = []
        for match in filter(None, map(_OPERATION.match, body.splitlines())):
            name, result, kind, rest = match.groups()
            shape = tuple(map(int, re.findall(r"\d+", result.partition("[")[2].partition("]")[0])))
            stages = _STAGE.findall("".join(re.findall(r'op_name="([^"]*)', rest)))
            called = re.search(r"calls=%([\w.-]+)", rest)
            inside = computations.get(called[1], []) if called else []
            stages = stages or [x.stage for x in inside if x.stage]
            flops = sum(x.flops for x in inside)
            if kind == "dot":
                left = found[re.findall(r"%([\w.-]+)", rest)[0]].shape
                summed = rest.partition("lhs_contracting_dims={")[2].partition("}")[0]
                depth = math.prod(left[int(axis)] for axis in re.findall(r"\d+", summed))
                flops = 2 * math.prod(shape) * depth
            stage = EXCHANGE if kind.startswith("all-") else stages[-1] if stages else None
            own.append(Operation(kind, shape, stage, flops))
            found[name] = own[-1]
        _fill_stages(own)
    return found


def _fill_stages(own: list[Operation]) -> None:
    """Give an operation that the compiler added the stage of the next one, or else the last."""
    for order in (own[::-1], own):
        stage = None
        for operation in order:
            operation.stage = operation.stage or stage
            stage = stage if operation.stage == EXCHANGE else operation.stage
