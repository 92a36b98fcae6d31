"""Arithmetic on free sizes holds for other values than the example's."""

import math
import operator

from hypothesis import given
from hypothesis import strategies as st

from torch7rs.graph import largest, smallest
from torch7rs.graph._sizes import Space, same

OPERATIONS = {
    operator.add: operator.add,
    operator.sub: operator.sub,
    operator.mul: operator.mul,
    largest: max,
    smallest: min,
}
EXPRESSIONS = st.recursive(
    st.sampled_from("hw") | st.integers(-5, 9),
    lambda inner: (
        st.tuples(st.sampled_from(list(OPERATIONS)), inner, inner)
        | st.tuples(st.sampled_from([operator.floordiv, operator.mod]), inner, st.integers(1, 6))
    ),
    max_leaves=8,
)
SIZES = st.tuples(st.integers(1, 40), st.integers(1, 40))


def computed(expression, sizes, operations):
    if not isinstance(expression, tuple):
        return sizes["hw".index(expression)] if isinstance(expression, str) else expression
    operation, *operands = expression
    return operations.get(operation, operation)(*(computed(operand, sizes, operations) for operand in operands))


def value_of(size, sizes):
    def of_atom(number):
        atom = size.space.atoms[number]
        if atom.kind == "symbol":
            return sizes[number]
        return (max if atom.kind == "maximum" else operator.floordiv)(
            *(value_of(part, sizes) for part in atom.operands)
        )

    if isinstance(size, int):
        return size
    return sum(factor * math.prod(map(of_atom, monomial)) for monomial, factor in size.terms.items())


@given(EXPRESSIONS, SIZES, SIZES)
def test_a_simplified_size_has_the_value_of_the_expression(expression, example, other):
    space = Space()
    size = computed(expression, [space.symbol(value) for value in example], {})
    assert value_of(size, other) == computed(expression, other, OPERATIONS)
    assert not (space.fixed or space.entangled)


def test_two_routes_to_one_size_meet():
    height = Space().symbol(30)
    assert same(((height + 2 - 3) // 2 + 1 - 1) // 2 + 1, (height + 3) // 4)
