"""The type of `x.shape`."""

from __future__ import annotations

import math

from ._engine import SizeBase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, SupportsIndex


class Size(SizeBase):
    """A tensor's sizes. Unlike a plain tuple, a constructor never mistakes it for data: `FloatTensor(x.shape)`."""

    __slots__ = ()
    __module__ = "torch7rs"

    def __add__(self, other: tuple[Any, ...], /) -> Size:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: tuple[int, ...], /) -> Size:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: SupportsIndex, /) -> Size:
        return Size(super().__mul__(count))

    __rmul__ = __mul__

    def numel(self) -> int:
        """The number of elements in a tensor of this size."""
        return math.prod(self)
