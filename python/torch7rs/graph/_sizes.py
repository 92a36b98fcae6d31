"""Sizes that are not known until the graph runs, and finding out which of them a model needs fixed.

A free size is a polynomial in the sizes of the inputs and in rounded quotients and maxima of such. It also has the
value that the example gives it. Code that asks a question whose answer depends on the size gets the example's answer,
and the `Space` notes that the size must be fixed for that answer to hold.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

# A product of atoms, as their sorted numbers in the `Space`. The empty one is the constant term.
Monomial: TypeAlias = tuple[int, ...]
Terms: TypeAlias = dict[Monomial, int]
Dim: TypeAlias = "int | FreeSize"


@dataclass(eq=False)
class Atom:
    """A factor of a polynomial. `symbols` are the atoms of the kind "symbol" on which it depends."""

    kind: Literal["symbol", "quotient", "maximum"]
    operands: tuple[Dim, ...]
    example: int
    least: float
    symbols: frozenset[int]
    name: str = ""


class Space:
    """The free sizes of one lowering, and what it has assumed about them."""

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self._numbers: dict[object, int] = {}
        self.fixed: set[int] = set()
        self.merged: list[tuple[int, int]] = []
        # Symbols that meet in one assumption. Once others are fixed or merged, it may hold by itself.
        self.entangled: list[frozenset[int]] = []

    def symbol(self, example: int) -> FreeSize:
        """A new size that depends on no other."""
        self.atoms.append(Atom("symbol", (), example, 1, frozenset({len(self.atoms)})))
        return FreeSize(self, {(len(self.atoms) - 1,): 1})

    def atom(self, kind: Literal["quotient", "maximum"], a: Dim, b: Dim) -> FreeSize:
        number = self._numbers.setdefault((kind, key_of(a), key_of(b)), len(self.atoms))
        if number == len(self.atoms):
            if kind == "maximum":
                value, least = max(example(a), example(b)), max(_least(a), _least(b))
            else:
                value, least = example(a) // example(b), 0 if _least(a) >= 0 else -math.inf
            self.atoms.append(Atom(kind, (a, b), value, least, symbols_of(a) | symbols_of(b)))
        return FreeSize(self, {(number,): 1})

    def fix(self, symbols: frozenset[int]) -> None:
        if len(symbols) > 1:
            self.entangled.append(symbols)
        else:
            self.fixed |= symbols


class FreeSize:
    """A size that may differ from the example's. It takes `+ - * // %` and comparisons, like the int it stands for.

    `int(size)`, `range(size)` and a comparison whose answer could change all fix the size in the export. One thing is
    taken on trust: a size that is not 1 in the example is treated as if it never were.
    """

    __slots__ = ("example", "space", "terms")

    def __init__(self, space: Space, terms: Terms) -> None:
        self.space, self.terms = space, terms
        self.example: int = sum(c * math.prod(space.atoms[i].example for i in m) for m, c in terms.items())

    def _of(self, terms: Iterable[tuple[Monomial, int]]) -> Dim:
        total: Counter[Monomial] = Counter()
        for monomial, factor in terms:
            total[monomial] += factor
        kept = {monomial: factor for monomial, factor in total.items() if factor}
        return FreeSize(self.space, kept) if any(kept) else kept.get((), 0)

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, int | FreeSize):
            return int(self) + other if isinstance(other, float) else NotImplemented
        return self._of([*self.terms.items(), *_terms(other).items()])

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, int | FreeSize):
            return int(self) * other if isinstance(other, float) else NotImplemented
        return self._of((tuple(sorted(m + n)), c * d) for m, c in self.terms.items() for n, d in _terms(other).items())

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __floordiv__(self, divisor: Dim) -> Any:
        if isinstance(divisor, FreeSize):
            exact = exact_quotient(self, divisor)
            return self.space.atom("quotient", self, divisor) if exact is None else exact
        if divisor < 0:
            return -self // -divisor
        # Bringing the quotient to one form lets two routes to the same size be seen as equal.
        whole = self._of((m, c // divisor) for m, c in self.terms.items())
        rest = self._of((m, c % divisor) for m, c in self.terms.items())
        if isinstance(rest, int):
            return whole
        common = math.gcd(divisor, *(c for m, c in rest.terms.items() if m))
        rest, divisor = self._of((m, c // common) for m, c in rest.terms.items()), divisor // common
        offset = _terms(rest).get((), 0)
        inner = atom_of(rest - offset)
        if inner and inner.kind == "quotient" and isinstance(step := inner.operands[1], int):
            return whole + (inner.operands[0] + offset * step) // (step * divisor)
        return whole + self.space.atom("quotient", rest, divisor)

    def __rfloordiv__(self, dividend: int) -> Any:
        return self.space.atom("quotient", dividend, self) if dividend else 0

    def __mod__(self, divisor: Dim) -> Any:
        return self - self // divisor * divisor

    def __rmod__(self, dividend: int) -> Any:
        return dividend - dividend // self * self

    def __truediv__(self, other: Any) -> Any:
        return int(self) / other if isinstance(other, int | float | FreeSize) else NotImplemented

    def __rtruediv__(self, other: float) -> float:
        return other / int(self)

    def __index__(self) -> int:
        self.space.fix(symbols_of(self))
        return self.example

    def __hash__(self) -> int:
        return hash(int(self))

    def __bool__(self) -> bool:
        return self != 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int | FreeSize):
            return isinstance(other, float) and int(self) == other
        a, b = _cancelled(self, other)
        if example(a) == example(b):
            if not _merge(a, b):
                self.space.fix(symbols_of(a - b))
            return True
        if not (same(a, 1) or same(b, 1) or _least(a - b) > 0 or _least(b - a) > 0):
            self.space.fix(symbols_of(a - b))
        return False

    def _is_positive(self, difference: Any) -> bool:
        if isinstance(difference, FreeSize) and _least(difference) <= 0 and _least(-difference) < 0:
            self.space.fix(symbols_of(difference))
        return example(difference) > 0

    def __gt__(self, other: Dim) -> bool:
        if same(other, 0) or (same(other, 1) and self.example > 1):
            return self.example > example(other)
        return self._is_positive(self - other)

    def __ge__(self, other: Dim) -> bool:
        return self > other - 1

    def __lt__(self, other: Dim) -> bool:
        return not self >= other

    def __le__(self, other: Dim) -> bool:
        return not self > other

    def __repr__(self) -> str:
        return str(self.example)  # Messages are about the example.


def example(size: Dim) -> int:
    """The value of a size in the example. It fixes nothing, so use it to check an input, never to compute."""
    return size.example if isinstance(size, FreeSize) else size


def examples(shape: Iterable[Dim]) -> tuple[int, ...]:
    """`example` of each size."""
    return tuple(map(example, shape))


def key_of(size: Dim) -> object:
    """What identifies a size in a dict."""
    return frozenset(size.terms.items()) if isinstance(size, FreeSize) else size


def same(a: Dim, b: Dim) -> bool:
    """Whether two sizes are equal for every input. It fixes nothing."""
    return key_of(a) == key_of(b)


def same_shape(a: Sequence[Dim], b: Sequence[Dim]) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def largest(*sizes: Dim) -> Dim:
    """`max` of sizes, which leaves them free."""
    best = sizes[0]
    for size in sizes[1:]:
        if _least(size - best) >= 0:
            best = size
        elif isinstance(difference := best - size, FreeSize) and _least(difference) < 0:
            best = difference.space.atom("maximum", best, size)
    return best


def smallest(*sizes: Dim) -> Dim:
    """`min` of sizes, which leaves them free."""
    return -largest(*(-size for size in sizes))


def match(a: Dim, b: Dim) -> bool:
    """Whether two sizes that an operation needs equal are so in the example.

    Sizes that are computed in different ways stay free, as on the two sides of a U-Net's skip: at a size where they
    differ, the operation fails in the export as it does in the model.
    """
    if isinstance(a, int) and isinstance(b, int):
        return a == b
    if example(a) != example(b):
        return False
    a, b = _cancelled(a, b)
    return a == b if isinstance(a, int) or isinstance(b, int) else _merge(a, b) or True


def exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """The quotient, if there is never a remainder."""
    if not isinstance(dividend, FreeSize):
        return dividend // divisor if isinstance(divisor, int) and not dividend % divisor else None

    def leading(size: Dim) -> tuple[Counter[int], int]:
        monomial, factor = max(_terms(size).items(), key=lambda term: (len(term[0]), term[0]))
        return Counter(monomial), factor

    quotient: Dim = 0
    rest: Dim = dividend
    atoms, factor = leading(divisor)
    while not same(rest, 0):
        rest_atoms, rest_factor = leading(rest)
        if atoms - rest_atoms or rest_factor % factor:
            return None
        term = dividend._of([(tuple(sorted((rest_atoms - atoms).elements())), rest_factor // factor)])
        quotient, rest = quotient + term, rest - term * divisor
    return quotient


def atom_of(size: Dim) -> Atom | None:
    """The atom that a size consists of, if it is no more than that."""
    if isinstance(size, FreeSize) and len(size.terms) == 1:
        ((monomial, factor),) = size.terms.items()
        if factor == 1 and len(monomial) == 1:
            return size.space.atoms[monomial[0]]
    return None


def symbols_of(size: Dim) -> frozenset[int]:
    if not isinstance(size, FreeSize):
        return frozenset()
    return frozenset().union(*(size.space.atoms[i].symbols for monomial in size.terms for i in monomial))


def suggest_name(size: Dim, name: str) -> None:
    """Name the input's size from which `size` comes, unless it has a name or there are several."""
    if isinstance(size, FreeSize) and len(symbols := symbols_of(size)) == 1:
        atom = size.space.atoms[min(symbols)]
        atom.name = atom.name or name


def _terms(size: Dim) -> Terms:
    return size.terms if isinstance(size, FreeSize) else {(): size}


def _least(size: Dim) -> float:
    """A bound below the size."""
    if not isinstance(size, FreeSize):
        return size
    bounds = [([size.space.atoms[i].least for i in monomial], factor) for monomial, factor in size.terms.items()]
    if any(leasts and min(factor, *leasts) < 0 for leasts, factor in bounds):
        return -math.inf
    return sum(factor * math.prod(leasts) for leasts, factor in bounds)


def _cancelled(a: Dim, b: Dim) -> tuple[Dim, Dim]:
    """Both sizes without the factors that they have in common."""
    free = a if isinstance(a, FreeSize) else b
    if not isinstance(free, FreeSize) or same(a, b):
        return (0, 0) if same(a, b) else (a, b)
    terms = [*_terms(a).items(), *_terms(b).items()]
    atoms = Counter(terms[0][0])
    for monomial, _ in terms:
        atoms &= Counter(monomial)
    common = free._of([(tuple(sorted(atoms.elements())), math.gcd(*(factor for _, factor in terms)))])
    return (a // common, b // common) if example(common) > 0 else (a, b)


def _merge(a: Dim, b: Dim) -> bool:
    """Make two equal sizes one, if they differ only in the input that they come from."""
    only_a, only_b = symbols_of(a) - symbols_of(b), symbols_of(b) - symbols_of(a)
    if not isinstance(a, FreeSize) or len(only_a) != 1 or len(only_b) != 1:
        return False
    first, second = min(only_a), min(only_b)
    if a.space.atoms[first].example != a.space.atoms[second].example:
        return False
    a.space.merged.append((first, second))
    return True
