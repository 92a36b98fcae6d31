"""What the criterions compute, against their definitions in NumPy."""

from itertools import groupby, product

import numpy as np
import pytest
from scipy import special, stats

import torch7rs as t7
from torch7rs import nn

RANDOM = np.random.default_rng(0)
X, Y, Z = RANDOM.normal(size=(3, 3, 4))
P, Q = special.expit(X), special.expit(Y)
SIGNS, PAIRS = np.sign(Y), np.array([1, -1, -1.0])
COUNTS = np.floor(Q * 6)
W = np.array([0.5, 2, 1, 3])
LABELS = np.array([4, 1, 2])
OWN = X[range(3), LABELS - 1]


def tensors(value):
    if isinstance(value, list):
        return [tensors(item) for item in value]
    return None if value is None else t7.DoubleTensor(value)


def hinge(x):
    return np.maximum(x, 0)


def distance(a, b):
    return np.linalg.norm(a - b + 1e-6, axis=1)


COSINES = (X * Y).sum(1) / np.linalg.norm(X, axis=1) / np.linalg.norm(Y, axis=1)
STIRLING = np.where(COUNTS > 1, special.xlogy(COUNTS + 0.5, COUNTS) - COUNTS + np.log(2 * np.pi) / 2, 0)
LISTS = np.array([[2, 4, 0, 1], [0, 0, 0, 0], [3, 0, 0, 0]])
LISTED = [(0, [1, 3], [0, 2]), (1, [], [0, 1, 2, 3]), (2, [2], [0, 1, 3])]

LOSSES = [
    ("AbsCriterion", {}, X, Y, abs(X - Y)),
    ("MSECriterion", {}, X, Y.ravel(), (X - Y) ** 2),
    ("SmoothL1Criterion", {}, X, Y, special.huber(1, X - Y)),
    ("DistKLDivCriterion", {}, np.log(P), hinge(Y), special.rel_entr(hinge(Y), P)),
    ("BCECriterion", {"weights": W}, P, Q, -W * (Q * np.log(P) + (1 - Q) * np.log(1 - P))),
    ("MultiLabelSoftMarginCriterion", {"weights": W}, X, Q, -W * (Q * np.log(P) + (1 - Q) * np.log(1 - P))),
    (
        "BCEWithLogitsCriterion",
        {"pos_weight": W},
        X * 900,
        Q,
        -W * Q * special.log_expit(X * 900) - (1 - Q) * special.log_expit(-X * 900),
    ),
    ("BCEWithLogitsCriterion", {"pos_weight": 3}, X, Q, -3 * Q * np.log(P) - (1 - Q) * np.log(1 - P)),
    ("PoissonNLLCriterion", {}, X, COUNTS, -stats.poisson.logpmf(COUNTS, np.exp(X)) - special.gammaln(COUNTS + 1)),
    ("PoissonNLLCriterion", {"log_input": False, "full": True}, P, COUNTS, P - COUNTS * np.log(P + 1e-8) + STIRLING),
    ("MarginCriterion", {"margin": 0.5}, X, SIGNS, hinge(0.5 - SIGNS * X)),
    ("SoftMarginCriterion", {}, X * 900, SIGNS, np.logaddexp(0, -SIGNS * X * 900)),
    ("HingeEmbeddingCriterion", {"margin": 0.5}, P, SIGNS, np.where(SIGNS > 0, P, hinge(0.5 - P))),
    ("MarginRankingCriterion", {}, [X[:, 0], Z[:, 0]], PAIRS, hinge(1 - PAIRS * (X - Z)[:, 0])),
    (
        "CosineEmbeddingCriterion",
        {"margin": -0.5},
        [X, Y],
        PAIRS,
        np.where(PAIRS > 0, 1 - COSINES, hinge(COSINES + 0.5)),
    ),
    ("TripletMarginCriterion", {}, [X, Y, Z], None, hinge(distance(X, Y) - distance(X, Z) + 1)),
    (
        "TripletMarginCriterion",
        {"swap": True},
        [X, Y, Z],
        None,
        hinge(distance(X, Y) - np.minimum(distance(X, Z), distance(Y, Z)) + 1),
    ),
    ("ClassNLLCriterion", {}, X, LABELS, -OWN),
    ("CrossEntropyCriterion", {}, X, LABELS, special.logsumexp(X, 1) - OWN),
    ("SpatialClassNLLCriterion", {}, X.T[None, :, None], LABELS[None, None], -OWN[None, None]),
    (
        "MultiMarginCriterion",
        {"p": 2, "weights": W},
        X,
        LABELS,
        W[LABELS - 1] * ((hinge(1 - OWN[:, None] + X) ** 2).sum(1) - 1) / 4,
    ),
    (
        "MultiLabelMarginCriterion",
        {},
        X,
        LISTS,
        np.array([sum(hinge(1 - X[n, y] + X[n, i]) for y in own for i in others) / 4 for n, own, others in LISTED]),
    ),
]


@pytest.mark.parametrize(("name", "options", "input", "target", "losses"), LOSSES, ids=[row[0] for row in LOSSES])
def test_loss_under_each_reduction(name, options, input, target, losses):
    def loss(**reduction):
        return getattr(nn, name)(**options, **reduction).forward(tensors(input), tensors(target))

    assert loss(reduction="none").shape == losses.shape
    np.testing.assert_allclose(loss(reduction="none").numpy(), losses, rtol=1e-9, atol=1e-10)
    assert loss(reduction="sum") == pytest.approx(losses.sum(), rel=1e-9)
    assert loss(reduction="mean") == loss() == pytest.approx(losses.mean(), rel=1e-9)


def test_a_weighted_mean_divides_by_the_weights_of_the_samples_that_count():
    scores = tensors(X)
    scores[1] = -np.inf
    loss = nn.ClassNLLCriterion(W, ignoreIndex=1).forward(scores, t7.LongTensor(LABELS))
    assert loss == pytest.approx(-(3 * OWN[0] + 2 * OWN[2]) / 5)
    assert nn.ClassNLLCriterion(ignoreIndex=0).forward(scores, [0, 0, 0]) == 0


def test_size_average_can_be_changed_later():
    x, mean = tensors(X), nn.CrossEntropyCriterion().forward(X, LABELS)
    outer, inner = nn.CrossEntropyCriterion(), nn.CrossEntropyCriterion()
    outer.sizeAverage = inner.nll.sizeAverage = False
    assert outer.reduction == "sum"
    assert outer.forward(x, LABELS) == inner.forward(x, LABELS) == pytest.approx(3 * mean)


def test_combined_criterions_weigh_their_terms():
    both = nn.MultiCriterion().add(nn.AbsCriterion(), 0.5).add(nn.MSECriterion())
    assert both.forward(X, Y) == pytest.approx(abs(X - Y).mean() / 2 + ((X - Y) ** 2).mean())
    each = nn.ParallelCriterion().add(nn.AbsCriterion(), 0.5).add(nn.ClassNLLCriterion())
    assert each.forward([Z, X], [Y, LABELS]) == pytest.approx(abs(Z - Y).mean() / 2 - OWN.mean())


def ctc_by_enumeration(log_probabilities, labels, blank):
    steps, classes = log_probabilities.shape
    paths = (
        path
        for path in product(range(1, classes + 1), repeat=steps)
        if [label for label, _ in groupby(path) if label != blank] == labels
    )
    return -special.logsumexp([sum(log_probabilities[t, label - 1] for t, label in enumerate(path)) for path in paths])


@pytest.mark.parametrize("blank", [1, 4])
@pytest.mark.parametrize("padded", [True, False])
def test_ctc_sums_over_every_alignment(blank, padded):
    scores = special.log_softmax(np.random.default_rng(1).normal(size=(5, 4, 4)), 2)
    wanted, frames, lengths = [[2, 2, 3], [3, 2], [], [2]], [5, 4, 3, 1], [3, 2, 0, 1]
    labels = [row + [0] * (3 - len(row)) for row in wanted] if padded else [label for row in wanted for label in row]
    losses = np.array([ctc_by_enumeration(scores[: frames[n], n], wanted[n], blank) for n in range(4)])
    arguments = tensors(scores), [t7.LongTensor(labels), frames, lengths]
    np.testing.assert_allclose(nn.CTCCriterion(blank, reduction="none").forward(*arguments).numpy(), losses)
    assert nn.CTCCriterion(blank).forward(*arguments) == pytest.approx((losses / np.maximum(lengths, 1)).mean())


def test_ctc_target_too_long_to_align():
    scores, labels = t7.zeros(2, 3), t7.LongTensor([2, 2])
    assert nn.CTCCriterion().forward(scores, labels) == np.inf
    assert nn.CTCCriterion(zero_infinity=True).forward(scores, labels) == 0
    assert nn.CTCCriterion().backward(scores, labels).eq(0).all()


@pytest.mark.parametrize("name", ["ClassNLLCriterion", "CrossEntropyCriterion", "MultiMarginCriterion", "CTCCriterion"])
def test_labels_count_from_one(name):
    criterion = getattr(nn, name)()
    for method in (criterion.forward, criterion.backward):
        with pytest.raises(ValueError, match=r"got 0, but class labels count from 1"):
            method(tensors(X), t7.LongTensor([2, 0, 3]))
        with pytest.raises(IndexError, match="from 1 to 4, got 5"):
            method(tensors(X), t7.LongTensor([2, 5, 3]))


@pytest.mark.parametrize("label", [1.5, np.nan])
@pytest.mark.parametrize(
    "attempt",
    [
        lambda x, labels: nn.ClassNLLCriterion().forward(x, labels),
        lambda x, labels: nn.ClassNLLCriterion().backward(x, labels.tolist()),
        lambda x, labels: nn.CrossEntropyCriterion().forward(x, labels.numpy()),
        lambda x, labels: nn.MultiMarginCriterion().forward(x, labels),
        lambda x, labels: nn.MultiLabelMarginCriterion().forward(x.t()[0], labels),
        lambda x, labels: nn.CTCCriterion().forward(x, labels),
        lambda x, labels: nn.LookupTable(4, 2).forward(labels),
        lambda x, labels: nn.LookupTableMaskZero(4, 2).forward(labels),
        lambda x, labels: nn.OneHot(4).forward(labels),
        lambda x, labels: nn.Index(1).forward([x, labels]),
        lambda x, labels: nn.SparseLinear(4, 2).forward(t7.stack([labels, labels], 1)),
        lambda x, labels: nn.IndexLinear(4, 2).forward([labels, labels]),
    ],
)
def test_a_label_or_index_must_be_whole(attempt, label):
    with pytest.raises(ValueError, match=f"whole numbers, got {label}"):
        attempt(tensors(X), t7.Tensor([2, label, 3]))


@pytest.mark.parametrize("flag", [False, 0, np.False_])
def test_any_false_sizeAverage_sums(flag):
    assert nn.MSECriterion(flag).forward(t7.ones(3), t7.zeros(3)) == 3


def test_lua_drops_the_fraction_as_torch7_did():
    with t7.lua.Runtime() as lua:
        lua.require("nn")
        assert lua.eval("nn.OneHot(3):forward(torch.Tensor{2.7})").tolist() == [[0, 1, 0]]


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda x: nn.MSECriterion(reduction="avg"), ValueError, "'none', 'mean' or 'sum'"),
        (lambda x: nn.MSECriterion("sum"), TypeError, "write reduction='sum'"),
        (lambda x: nn.MSECriterion().forward(x, x[0]), ValueError, r"\(3, 4\), got \(4,\)"),
        (lambda x: nn.MSECriterion().forward(x), TypeError, "target, got None"),
        (lambda x: nn.MSECriterion().forward(x, x.float()), TypeError, "FloatTensor"),
        (lambda x: nn.BCECriterion().forward(x, x), ValueError, "BCEWithLogitsCriterion"),
        (lambda x: nn.ClassNLLCriterion().forward(x, [1, 2]), ValueError, "expected 3 class labels"),
        (lambda x: nn.ClassNLLCriterion([1, 2]).forward(x, [1, 2, 1]), ValueError, "weights for 4 classes"),
        (lambda x: nn.HingeEmbeddingCriterion().forward(x, x * 0), ValueError, "must be 1 .* or -1"),
        (lambda x: nn.CTCCriterion().forward(x, t7.LongTensor([1])), ValueError, "must not contain the blank"),
        (lambda x: nn.CTCCriterion().forward(x, [t7.LongTensor([2]), [4], [1]]), ValueError, "lengths from 0 to 3"),
        (lambda x: nn.CTCCriterion(blank=0), ValueError, "count from 1"),
    ],
)
def test_refusals_name_the_cause(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt(tensors(X))
