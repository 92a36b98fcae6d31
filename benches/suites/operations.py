"""Each library's best ordinary spelling of the operations that several suites measure."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from harness.inputs import Input, result_like
from harness.rows import NUMPY, Job, Row, race

IN_SEQUENCE = 1e-3  # the tolerance where a peer adds Floats one after another

ADD = race("t7.add(x, y)", "x + y", "x + y")
ADD_TRANSPOSED = race("t7.add(x, y.t())", "x + y.T", "x + y.T")
ADD_EXPANDED = race("t7.add(x, y.expandAs(x))", "x + y", "x + y")
TRANSPOSED_COPY = race("x.t().contiguous()", "x.T.copy()", "x.t().contiguous()")
TO_FLOAT = race("x.float()", "x.astype(np.float32)", "x.float()")
COMPARE = race("x.gt(0.5)", "x > 0.5", "x > 0.5")
SUM = race("x.sum()", "x.sum()", "x.sum()")
INDEX = race("x.index(0, i)", "x.take(i, 0)", "x.index_select(0, i)")
MASKED_SELECT = race("x.maskedSelect(m)", ("x[m]", "x.compress(m)"), "x.masked_select(m)")


def everywhere(source: str) -> dict[str, Job]:
    return race(source, source, source)


def function(name: str) -> dict[str, Job]:
    return race(f"t7.{name}(x)", f"np.{name}(x)", f"torch.{name}(x)")


def cumsum(dim: int) -> dict[str, Job]:
    return race(f"t7.cumsum(x, {dim})", f"x.cumsum({dim})", f"x.cumsum({dim})")


def cat(dim: int) -> dict[str, Job]:
    return race(f"t7.cat(x, y, {dim})", f"np.concatenate((x, y), {dim})", f"torch.cat((x, y), {dim})")


def max_with_index(dim: int) -> dict[str, Job]:
    numpy = f"np.take_along_axis(x, x.argmax({dim}, keepdims=True), {dim})"
    return race(f"x.max({dim})[0]", numpy, f"x.max({dim})[0]")


def sort_with_index(stable: bool = True) -> dict[str, Job]:
    """Along the last dimension. torch7rs is always stable; `stable` says whether its peers must be."""
    numpy = f"np.take_along_axis(x, x.argsort(kind={'stable' if stable else 'quicksort'!r}), -1)"
    return race("t7.sort(x)[0]", numpy, f"x.sort(stable={stable})[0]")


def add_into_result(name: str, operand: Input) -> Row:
    jobs = race("t7.add(r, x, y)", "np.add(x, y, r)", "torch.add(x, y, out=r)")
    return Row(name, jobs, {"x": operand, "y": operand, "r": result_like(operand)})


def product(name: str, x: Input, y: Input, source: str = "x @ y") -> Row:
    jobs = race(source, source.replace(".t()", ".T"), source)
    return Row(name, jobs, {"x": x, "y": y}, tolerance=IN_SEQUENCE if max(x.shape) > 10**6 else 1e-4)


def product_of_sides(name: str, draw: Callable[[int, int], Input], source: str, sides: Sequence[int]) -> Row:
    """Rows, depth and columns are the product's, whichever factor `source` transposes."""
    rows, depth, columns = sides
    x = draw(depth, rows) if "x.t" in source else draw(rows, depth)
    y = draw(columns, depth) if "y.t" in source else draw(depth, columns)
    return product(name, x, y, source)


def random_fill(name: str, distribution: str, target: Input) -> Row:
    method = {"uniform": "random", "normal": "standard_normal"}[distribution]
    numpy = Job(NUMPY, (f"rng.{method}(out=x, dtype=x.dtype)",), "rng = np.random.default_rng(0)")
    jobs = race(f"x.{distribution}()", numpy, f"x.{distribution}_()")
    # The streams differ, so only the mean and deviation can agree, and only as far as the sample's size allows.
    tolerance = max(0.005, 8 / target.shape[0] ** 0.5)
    return Row(name, jobs, {"x": target}, compare="moments", tolerance=tolerance)
