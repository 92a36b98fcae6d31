"""Finding the model in a file, and getting it ready to predict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from torch7rs._cli.source import open_t7
from torch7rs._serial.named_tensors import CONTAINERS, entries
from torch7rs._serial.objects import LuaFunction, Object
from torch7rs._text import listed, quoted, shape_text

# What a layer raises when its input or its saved fields do not suit it.
LAYER_ERRORS = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RuntimeError)
_MAX_LAYER_USES = 1_000_000


class InputSize(NamedTuple):
    shape: tuple[int, ...]
    holds_indices: bool


def is_component(value: object) -> bool:
    """Whether this is a layer or a loss, of a class that we have or not."""
    if not isinstance(value, Object):
        return False
    return hasattr(type(value), "updateOutput") or ("output" in value and "gradInput" in value)


def _is_model(value: Any) -> bool:
    from torch7rs import nn

    if isinstance(value, nn.Module | nn.Criterion) or not isinstance(value, Object):
        return isinstance(value, nn.Module)
    return not value._typename.endswith("Criterion") and (
        is_component(value) or "weight" in value or "modules" in value
    )


def _models_in(root: Any) -> dict[str, Object]:
    """The outermost models, by their shortest paths."""
    found: dict[str, Object] = {}
    pending: list[tuple[Any, Any]] = [(root, None)]
    seen = {id(root)}
    for value, route in pending:  # The list grows: this is a breadth-first search.
        if _is_model(value):
            found[_path(route)] = value
        elif isinstance(value, CONTAINERS) and not (is_component(value) or isinstance(value, LuaFunction)):
            for step, child in entries(value):
                if isinstance(child, CONTAINERS) and id(child) not in seen:
                    seen.add(id(child))
                    pending.append((child, (route, step)))
    return found


def _path(route: Any) -> str:
    steps = []
    while route is not None:
        route, step = route
        steps.append(str(step))
    return ".".join(reversed(steps))


def value_at(root: Any, key: str | None, path: str) -> Any:
    """What a dotted `key` leads to in the file `path`. A step may itself contain dots."""
    value, rest = root, f"{key}." if key else ""
    while rest:
        steps = {str(step): child for step, child in entries(value)} if isinstance(value, CONTAINERS) else {}
        step = max((step for step in steps if rest.startswith(f"{step}.")), key=len, default=None)
        if step is None:
            choices = f"; there it has {listed(list(steps))}" if steps else ""
            raise ValueError(f"{path} has nothing at {quoted(key or '')}: {quoted(rest[:-1])} is missing{choices}")
        value, rest = steps[step], rest[len(step) + 1 :]
    return value


def find_model(root: Any, key: str | None, path: str) -> Any:
    """The only model at or below `key`."""
    models = _models_in(value_at(root, key, path))
    if not models:
        raise ValueError(f"{path} holds no model{f' at {quoted(key)}' if key else ''}; inspect shows what it holds")
    if len(models) > 1:
        choices = [f"{f'{key}.' if key else ''}{place} ({model._typename})" for place, model in models.items()]
        raise ValueError(f"{path} holds {len(models):,} models; choose one with --key: {listed(choices)}")
    return next(iter(models.values()))


def check_repeats(model: Object) -> None:
    """Containers that each hold the next one twice make a trillion layers of a few kilobytes."""
    from torch7rs.nn._core.walk import children_of

    @cache
    def uses(layer: Object) -> int:
        return 1 + sum(map(uses, children_of(layer)))

    if uses(model) > _MAX_LAYER_USES:
        raise ValueError(f"with each repeat it has {uses(model):,} layers, and the limit is {_MAX_LAYER_USES:,}")


def load_model(path: str, key: str | None) -> Any:
    """The file's model, in evaluation mode."""
    from torch7rs import nn

    values = open_t7(path, further_values=True).values
    model = find_model(values[0] if len(values) == 1 else values, key, path)
    if missing := nn.missing_classes(model):
        raise ValueError(
            f"the model in {path} needs classes that torch7rs lacks: {listed(list(missing))}. "
            "Supply them in Python with torch7rs.register_class; convert --weights needs none"
        )
    with explaining(f"the model in {path} cannot run"):
        check_repeats(model)
        model._check_runnable()
        return model.evaluate()


@contextmanager
def explaining(context: str) -> Iterator[None]:
    """Whatever a layer raises becomes a failure of the command, with `context` before it."""
    try:
        yield
    except LAYER_ERRORS as error:
        raise ValueError(f"{context}: {error}") from error


def dtype_for(model: Any, holds_indices: bool = False) -> str:
    """NumPy's name for the type of an input."""
    return "int64" if holds_indices else "float64" if model.type() == "torch.DoubleTensor" else "float32"


def misfit(sizes: Sequence[InputSize]) -> str:
    """The context for an error that `--input` led to."""
    options = (f"--input {shape_text(shape)}{':long' * holds_indices}" for shape, holds_indices in sizes)
    return f"the model does not take {' '.join(options)}"
