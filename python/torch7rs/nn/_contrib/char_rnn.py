"""char-rnn's one class. Its networks are graphs of plain `nn`, which take a token and the last state."""

from __future__ import annotations

from torch7rs._engine import eye
from torch7rs._serial.objects import register_class
from torch7rs.nn._layers import lookup

__all__ = ["OneHot"]


@register_class("OneHot")
class OneHot(lookup.OneHot):
    """`nn.OneHot` under the name that char-rnn gave it."""

    def __init__(self, outputSize: int) -> None:
        super().__init__(outputSize)
        self._set(_eye=eye(outputSize))  # char-rnn's own class reads its rows
