"""A user's flax module as plain data, and back.

The data is the class's `package.module:Name` and a flat mapping of its fields, which the command
line, config.yaml and a policy file all spell alike. A nested module is named in the same way, and
its fields follow under dotted keys: `{"torso": "mine:Torso", "torso.width": 32}`.

The data may come from a file, so nothing but a flax module's class is ever called, and a function
can only be one of a fixed list.
"""

import contextlib
import dataclasses
import inspect
import math
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import yaml

from .. import registry
from ..errors import UserError, unknown
from ..settings import import_name, spell, trust
from .base import Network

# The fields of a `Network` subclass that the game and the learner decide.
SUPPLIED_FIELDS = ("inputs", "actions", "label_shape", "input_scale", "obs_shape")

_FLAX_FIELDS = ("parent", "name")
_ACTIVATIONS = (
    *("relu", "relu6", "leaky_relu", "elu", "celu", "selu", "gelu", "silu", "swish", "mish"),
    *("tanh", "sigmoid", "softplus", "soft_sign", "softmax", "log_softmax", "log_sigmoid", "glu"),
    *("hard_tanh", "hard_sigmoid", "hard_silu", "identity"),
)
_BY_NAME: dict[str, Any] = {name: getattr(jax.nn, name) for name in _ACTIVATIONS}
_BY_NAME |= {name: getattr(jnp, name) for name in ("sin", "float32", "float16", "bfloat16")}
_WORDS = {"none": None, "null": None, "true": True, "false": False}
_WANTED = {bool: "true or false", int: "a whole number", float: "a number"}


def module_class(name: str) -> type[nn.Module]:
    """Import the class that `package.module:Name` names, and refuse any but a flax module's."""
    kind = registry.load_users(name, "network")
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise UserError(f"the network {name!r} is not a subclass of flax.linen.Module.")
    return kind


def build_module(name: str, fields: Mapping[str, Any], key: str = "net", **supplied: Any) -> Any:
    """Return the module that `describe_module` describes.

    Args:
        name: its class, as `package.module:Name`. The caller has checked that this is trusted.
        fields: the values of its fields, which may still be text.
        key: what a message calls the module.
        supplied: further fields, which are passed on as they are.
    """
    kind, given = module_class(name), dict(fields)
    values = {}
    for field in _fields(kind):
        own = {k: given.pop(k) for k in list(given) if k.partition(".")[0] == field.name}
        if own and field.name not in own:  # These keys change a nested module that is the default.
            own = _describe_value(field.default, field.name, []) | own
        if own:
            values[field.name] = _read_field(kind, field, own, key)
        elif field.default is field.default_factory is dataclasses.MISSING:
            raise UserError(f"{name} has no default for its field, so give {key}.{field.name}=.")
        given |= own
    for stray in given:
        if stray in SUPPLIED_FIELDS and issubclass(kind, Network):
            raise UserError(f"leave out {key}.{stray}: the game and the learner's keys decide it.")
        if hasattr(kind, stray):
            raise UserError(
                f"{name} needs a type on {stray} to make it a field, as in `{stray}: int = 8`."
            )
        raise unknown(f"field of {name}", stray, [field.name for field in _fields(kind)])
    try:
        return kind(**values, **supplied)
    except (TypeError, ValueError, AssertionError) as error:
        raise UserError(f"{name} refuses its fields: {error}") from error


def describe_module(module: nn.Module) -> tuple[str, dict[str, Any]]:
    """Return the name of a module's class, and its fields as numbers, text and tuples of those."""
    fields = _describe_value(module, "net", [])
    return fields.pop("net"), {key.removeprefix("net."): x for key, x in fields.items()}


def resolve_module(net: Any, fields: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the full description of what the keys `net` and `net.<field>` ask for.

    `net` is a name, a class or a module. A module that its description would not rebuild exactly
    is refused, because its policy could not be loaded after training.
    """
    if isinstance(net, str):
        return _exact_description(build_module(net, fields))
    if isinstance(net, type) and issubclass(net, nn.Module):
        _check_importable(net)
        return resolve_module(_class_name(net), fields)
    if not isinstance(net, nn.Module):
        raise UserError(f"net must be a flax.linen.Module or a name, not {spell(net)}.")
    name, own = _exact_description(net)
    changed = build_module(name, own | dict(fields))
    for field in dataclasses.fields(net):  # Keys may replace only the object's defaults.
        if field.name not in _FLAX_FIELDS and (value := getattr(net, field.name)) != field.default:
            cause = "a key, the game or the policy in init sets it. Leave it out"
            _check_same(value, getattr(changed, field.name), f"net.{field.name}", cause)
    return _exact_description(changed)


def _exact_description(module: nn.Module) -> tuple[str, dict[str, Any]]:
    """Describe a module, and check that it comes back the same from the text of a config.yaml."""
    seen: list[nn.Module] = []
    _describe_value(module, "net", seen)
    for inner in seen:
        _check_importable(type(inner))
    name, fields = describe_module(module)
    cause = "that is how a file would be read. Annotate the field with its exact type"
    _check_same(module, build_module(name, jax.tree.map(str, fields)), "net", cause)
    return name, fields


def _check_same(own: Any, new: Any, key: str, cause: str) -> None:
    """Refuse a value that has come back from its description as another."""
    if isinstance(own, nn.Module) and type(own) is type(new):
        for name in (field.name for field in _fields(type(own))):
            _check_same(getattr(own, name), getattr(new, name), f"{key}.{name}", cause)
    elif isinstance(own, list | tuple) and isinstance(new, list | tuple) and len(own) == len(new):
        for index, pair in enumerate(zip(own, new, strict=True)):
            _check_same(*pair, f"{key}.{index}", cause)
    elif own is not new and own != new:
        raise UserError(f"{key} is {own!r}, but would become {new!r}: {cause}.")


def _check_importable(kind: type) -> None:
    if registry.leads_to(name := _class_name(kind), kind):
        return
    raise UserError(
        f"a policy with the network {name} could not be loaded, as that name does not lead to its "
        "class. Define the class at the top level of a module, script or notebook, and make the "
        "object again whenever you redefine it."
    )


def _class_name(kind: type) -> str:
    ours = getattr(nn, kind.__name__, None) is kind
    return f"flax.linen:{kind.__name__}" if ours else import_name(kind)


def _fields(kind: type) -> list[dataclasses.Field[Any]]:
    """Return the fields that a user chooses."""
    left_out = (*_FLAX_FIELDS, *(SUPPLIED_FIELDS if issubclass(kind, Network) else ()))
    return [x for x in dataclasses.fields(kind) if x.init and x.name not in left_out]


def _describe_value(value: Any, key: str, seen: list[nn.Module]) -> dict[str, Any]:
    """Return `key` with a plain form of `value`, and then the keys of any modules within it."""
    if isinstance(value, nn.Module):
        return _describe_nested(value, key, seen)
    if type(value) in (list, tuple):
        keys = [f"{key}.{index}" for index in range(len(value))]
        inner: dict[str, Any] = {}
        for item, own in zip(value, keys, strict=True):
            inner |= _describe_value(item, own, seen)
        return {key: tuple(map(inner.pop, keys))} | inner
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) in (bool, int, float, str, types.NoneType):
        return {key: str(value) if value in (math.inf, -math.inf) else value}
    for name, known in _BY_NAME.items():
        if value is known:
            return {key: name}
    raise UserError(
        f"{key} is {spell(value)}, which a policy file cannot hold. A field may be a number, text, "
        "an activation of jax.nn, a flax module, or a tuple of those. Make any other value the "
        "field's default, or build it inside the module."
    )


def _describe_nested(module: nn.Module, key: str, seen: list[nn.Module]) -> dict[str, Any]:
    if any(module is other for other in seen):
        raise UserError(
            f"{key} shares its weights with another field, which a policy file cannot hold. "
            "Pass the module once, and call it twice."
        )
    if module.scope is not None:
        raise UserError(f"{key} is bound to weights, which training would drop. Unbind it.")
    seen.append(module)
    found = {key: _class_name(type(module))}
    for field in _fields(type(module)):
        value = getattr(module, field.name)
        try:
            found |= _describe_value(value, f"{key}.{field.name}", seen)
        except UserError:
            made = field.default_factory
            if value is not field.default and (made is dataclasses.MISSING or value != made()):
                raise
    return found


def _read_field(kind: type, field: dataclasses.Field[Any], keys: dict[str, Any], key: str) -> Any:
    """Return a field's value in the type of its annotation, and remove the `keys` that it uses."""
    hint = field.type
    if isinstance(hint, str):  # An annotation that cannot be evaluated says nothing.
        holder = types.SimpleNamespace(__annotations__={"hint": hint})
        try:
            hint = typing.get_type_hints(holder, vars(inspect.getmodule(kind)))["hint"]
        except (NameError, TypeError):
            hint = Any
    kinds = {Any} if Any in _types_in(hint) else _types_in(hint)
    kinds |= {types.NoneType} if field.default is None else set()

    def read(value: Any, path: str) -> Any:
        if isinstance(value, str) and value.startswith("[") and kinds - {str, types.NoneType}:
            with contextlib.suppress(yaml.YAMLError):
                value = yaml.load(value, yaml.BaseLoader)
        if isinstance(value, list | tuple):
            return tuple(read(item, f"{path}.{index}") for index, item in enumerate(value))
        if isinstance(value, str) and ":" in value and str not in kinds:
            inner = [k for k in keys if k.startswith(f"{path}.")]
            fields = {k.removeprefix(f"{path}."): keys.pop(k) for k in inner}
            trust.check([value], f"{key}.{path}")
            return build_module(value, fields, f"{key}.{path}")
        return _read_text(value, kinds, f"{key}.{path}") if isinstance(value, str) else value

    value = read(keys.pop(field.name), field.name)
    is_list = (typing.get_origin(hint) or hint) in (tuple, list, Sequence)
    return (value,) if is_list and not isinstance(value, tuple | None) else value


def _types_in(hint: Any) -> set[Any]:
    """Return the plain types within an annotation, such as int and None in `list[int] | None`."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return set(map(type, parts))
    if origin is Callable or not parts:
        return {origin or hint}
    return {kind for part in parts if part is not ... for kind in _types_in(part)}


def _read_text(text: str, kinds: set[Any], key: str) -> Any:
    """Return what `text` spells, as one of the types `kinds`."""
    value = (_WORDS | _BY_NAME).get(text.lower(), text)
    with contextlib.suppress(ValueError):
        value = float(text)
        value = int(text)
    if type(value) in kinds or (value is None and str not in kinds):
        return value
    if type(value) is int and float in kinds:
        return float(value)
    if type(value) is float and value.is_integer() and int in kinds:
        return int(value)
    if str in kinds:
        return text
    if (plain := kinds - {types.NoneType}) <= _WANTED.keys():
        wanted = " or ".join(words for kind, words in _WANTED.items() if kind in plain)
        raise UserError(f"{key} must be {wanted}, not {text!r}.")
    if Callable in kinds and not callable(value):
        raise unknown(f"function for {key}", text, _ACTIVATIONS)
    return value
