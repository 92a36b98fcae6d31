import pytest

import torch7rs as t7


@pytest.fixture
def lua(lua):
    t7.manualSeed(1)
    lua.require("nn")
    return lua
