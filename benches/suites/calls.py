"""The cost of a call on a tiny tensor, in the spellings that loops are full of."""

from __future__ import annotations

from dataclasses import replace

from inputs import doubles, indices
from rows import Row, Table, race

from .sweep import TURN

SAME = [
    *["x[1]", "x[:, 1]", "x[1:3, 1:3]", "x[..., 1:3]", "x[None]", "x[k]", "x[k, k]", "x[i]", "x[[0, 1]]", "x[x > 0.5]"],
    *["x * 2", "x * c", "x + v", "x == y", "-x", "x.max()", "x.reshape(2, 8)", "x.shape[0]", "x.tolist()"],
]
ASSIGNMENTS = ["x[1, 1] = 2.0", "x[0] = 1", "x[0] = v", "x[:, 0] = v", "x[...] = y"]
# Ours, NumPy's, and PyTorch's where that is not ours.
SPELLED = [
    ("x.t()", "x.T"),
    ("x.permute(1, 0)", "x.transpose(1, 0)"),
    ("x.view(2, 8)", "x.reshape(2, 8)"),
    ("x.view((2, 8))", "x.reshape((2, 8))"),
    ("x.unsqueeze(0)", "x[None]"),
    ("x.narrow(1, 1, 2)", "x[:, 1:3]"),
    ("x.clone()", "x.copy()"),
    ("x.sum(dim=1)", "x.sum(axis=1)"),
    ("t7.add(x, y, out=r)", "np.add(x, y, out=r)", "torch.add(x, y, out=r)"),
    ("t7.cat([x, y], 0)", "np.concatenate([x, y])", "torch.cat([x, y])"),
    ("t7.zeros(4, 4)", "np.zeros((4, 4))", "torch.zeros(4, 4)"),
    ("t7.FloatTensor(4, 4)", "np.zeros((4, 4), np.float32)", "torch.zeros(4, 4)"),
    ("t7.tensor([1.0, 2.0, 3.0])", "np.array([1.0, 2.0, 3.0])", "torch.tensor([1.0, 2.0, 3.0])"),
    ("t7.tensor(a)", "np.array(a)", "torch.tensor(a)"),
]
MATRIX = doubles(4, 4)
INPUTS = {"x": MATRIX, "y": MATRIX, "r": MATRIX, "v": doubles(4), "i": indices(4, below=4)}
SETUP = "k, c, a = np.int64(1), np.float64(2), np.ones((4, 4))"


def row(ours: str, numpy: str, pytorch: str = "", result: str = "_") -> Row:
    jobs = race(ours, numpy, pytorch or ours)
    return Row(f"`{ours}`", {name: replace(job, setup=SETUP, result=result) for name, job in jobs.items()}, INPUTS)


ROWS = [
    *(row(source, source) for source in SAME),
    *(row(source, source, result="x") for source in ASSIGNMENTS),
    *(row(*spellings) for spellings in SPELLED),
]
TABLES = [Table("Calls on tiny tensors", ROWS, turn=TURN)]
