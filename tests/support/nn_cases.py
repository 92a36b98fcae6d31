"""A small working example of every layer and criterion, for the tests that sweep them all."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch7rs as t7
from support.recurrent_cases import RECURRENT_LAYERS, RECURRENT_LOSSES
from torch7rs import nn


@dataclass
class Case:
    """`input` is a shape, a function that makes a tensor, or a list of those. `target` is a function."""

    name: str
    build: Callable[[], Any]
    input: Any
    target: Callable[[], Any] = field(default=lambda: None)
    tolerance: float = 1e-6

    def make(self):
        t7.manualSeed(7)
        return self.build(), make_input(self.input), self.target()


def make_input(recipe):
    if isinstance(recipe, list):
        return [make_input(item) for item in recipe]
    return recipe() if callable(recipe) else t7.randn(*recipe)


def mapped(function, value):
    return [mapped(function, item) for item in value] if isinstance(value, list) else function(value)


def flat(value):
    return [leaf for item in value for leaf in flat(item)] if isinstance(value, list) else [value]


def case(name, arguments, input, target=lambda: None, tolerance=1e-6):
    return Case(f"{name}{arguments}", lambda: getattr(nn, name)(*arguments), input, target, tolerance)


def positive(*shape):
    return lambda: t7.rand(*shape).mul(0.8).add(0.1)


def labels(*values):
    return lambda: t7.LongTensor(list(values))


def signs(*shape):
    return lambda: t7.randn(*shape).sign()


def normal(*shape):
    return lambda: t7.randn(*shape)


def filled(container, *children):
    for child in children:
        container.add(child)
    return container


def graph():
    x, state = nn.Identity()(), nn.Identity()()
    hidden = nn.Tanh()(nn.CAddTable()([nn.Linear(4, 3)(x), nn.Linear(3, 3)(state)]))
    return nn.gModule([x, state], [nn.CMulTable()([hidden, state]), nn.Sigmoid()(hidden)])


def unpooled(pooling, unpooling):
    return filled(nn.Sequential(), pooling, nn.Tanh(), unpooling(pooling))


def after_sigmoid(layer):
    """Sigmoid's gradient reads its output, which an in-place layer has to hand back."""
    return filled(nn.Sequential(), nn.Sigmoid(), layer)


def after(layer, method, *arguments):
    getattr(layer, method)(*arguments)
    return layer


def inception():
    return nn.Inception(inputSize=2, outputSize=[2, 3], reduceSize=[1, 2, 2, 1], batchNorm=True, transfer=nn.Tanh())


def connections():
    return t7.DoubleTensor([[1, 1], [2, 1], [2, 2], [3, 2]])


ROWS, IMAGE, IMAGES, VOLUMES, FRAMES = (3, 4), (2, 5, 6), (2, 2, 5, 6), (2, 2, 4, 5, 4), (2, 7, 3)
PAIR = [ROWS, ROWS]

PLAIN = """Abs Contiguous Copy ELU Exp GatedLinearUnit HardShrink HardTanh Identity LeakyReLU LogSigmoid LogSoftMax Max
    Mean Min Mul PReLU RReLU ReLU ReLU6 Sigmoid SoftMax SoftMin SoftPlus SoftShrink SoftSign Square Sum Tanh TanhShrink
    Threshold Dropout"""
PAIRED = "CAddTable CMaxTable CMinTable CMulTable CSubTable CosineDistance DotProduct"

LAYERS = [
    *(case(name, (), ROWS) for name in PLAIN.split()),
    *(case(name, (), PAIR) for name in PAIRED.split()),
    *(case(name, (), positive(*ROWS)) for name in ("Log", "Sqrt")),
    *(case(name, (), shape) for name in ("SpatialSoftMax", "SpatialLogSoftMax") for shape in (IMAGE, IMAGES)),
    *(case(name, (), [ROWS, (12,), (2, 6)]) for name in ("CAddTable", "CMulTable", "CMaxTable", "CMinTable")),
    # activations
    case("ReLU", (True,), ROWS),
    case("ReLU6", (True,), lambda: t7.randn(*ROWS).mul(6)),
    case("Threshold", (0.3, -1, True), ROWS),
    case("LeakyReLU", (0.2, True), ROWS),
    case("RReLU", (0.1, 0.4, True), ROWS),
    case("ELU", (0.7, True), ROWS),
    case("HardTanh", (-0.5, 0.8, True), ROWS),
    case("Clamp", (-0.2, 0.6), ROWS),
    case("PReLU", (2,), IMAGES),
    case("PReLU", (4,), (4,)),
    case("CReLU", (3,), IMAGES),
    case("CReLU", (3,), IMAGE),
    case("SoftPlus", (15,), ROWS),
    case("GatedLinearUnit", (2,), IMAGES),
    case("Dropout", (0.3, True), ROWS),
    case("Dropout", (0.3, False, True, True), ROWS),
    case("SpatialDropout", (0.4,), (3, 4, 2, 2)),
    case("VolumetricDropout", (0.4,), (6, 2, 2, 2)),
    # arithmetic
    case("Power", (1.5,), positive(*ROWS)),
    case("AddConstant", (2,), ROWS),
    case("MulConstant", (-3,), ROWS),
    Case("AddConstant of a vector", lambda: nn.AddConstant(t7.randn(4)), ROWS),
    Case("AddConstant in place", lambda: after_sigmoid(nn.AddConstant(2, True)), ROWS),
    Case("MulConstant in place", lambda: after_sigmoid(nn.MulConstant(2, True)), ROWS),
    case("Add", (4,), ROWS),
    case("Add", (4, True), ROWS),
    *(case(name, size, IMAGES) for name in ("CAdd", "CMul") for size in (IMAGE, IMAGES, (1, 2, 1, 6))),
    # shapes
    case("View", (2, 6), ROWS),
    case("Reshape", (10, 6), IMAGES),
    case("Squeeze", (), (3, 1, 2)),
    case("Unsqueeze", (2, 1), ROWS),
    case("Replicate", (3, 1, 1), ROWS),
    case("Transpose", ((1, 2), (2, 3)), IMAGE),
    case("Narrow", (2, 2, -2), IMAGE),
    case("Select", (2, -2), IMAGE),
    case("Padding", (1, 2, 1, 0.5, 2), ROWS),
    case("Padding", (1, -2), ROWS),
    case("PixelShuffle", (2,), (2, 8, 2, 3)),
    case("Sum", (1, 1, True, False), ROWS),
    case("Max", (-1,), IMAGE),
    case("Min", (1,), (5,)),
    # tables
    case("JoinTable", (1, 1), [ROWS, (3, 2)]),
    case("SplitTable", (2,), IMAGE),
    case("SelectTable", (-1,), [ROWS, [(2,), (3,)]]),
    case("NarrowTable", (2, 2), [(1,), (2,), (3,), [(4,)]]),
    case("FlattenTable", (), [(1,), [(2,), [(3,)]]]),
    case("CAddTable", (True,), PAIR),
    case("CDivTable", (), [ROWS, positive(12)]),
    case("MixtureTable", (), [(3, 2), PAIR]),
    case("MixtureTable", (3,), [(3, 2), (3, 4, 2)]),
    case("MixtureTable", (), [(3,), ROWS]),
    *(case("MM", (a, b), [(2, 3, 3), (2, 3, 3)]) for a in (False, True) for b in (False, True)),
    case("MM", (), [ROWS, (4, 2)]),
    case("MV", (), [ROWS, (4,)]),
    case("MV", (True,), [(2, 3, 4), (2, 3)]),
    case("Index", (2,), [ROWS, labels(4, 1, 4)]),
    case("LookupTable", (4, 3), labels([1, 4, 1], [2, 4, 4])),
    # distances; Torch7 adds 1e-6 to the divisor in PairwiseDistance's gradient
    *(case("PairwiseDistance", (p,), PAIR, tolerance=1e-5) for p in (1, 1.5, 2, 3, float("inf"))),
    *(case("Normalize", (p, eps), ROWS) for p in (0.7, 1, 2, 3, float("inf")) for eps in (1e-10, 0.5)),
    *(case(name, (4, 2), shape) for name in ("Cosine", "Euclidean", "Linear") for shape in (ROWS, (4,))),
    case("CosineDistance", (), [(4,), (4,)]),
    case("Bilinear", (4, 2, 5), [ROWS, (3, 2)]),
    # convolutions
    case("SpatialConvolution", (2, 3, 3, 2, 2, 1, 1, 1), IMAGES),
    case("SpatialConvolution", (2, 3, 3, 3), IMAGE),
    case("SpatialConvolutionMM", (2, 3, 2, 3, 1, 2), IMAGES),
    case("SpatialDilatedConvolution", (2, 3, 2, 2, 1, 1, 1, 0, 2, 3), IMAGES),
    case("SpatialFullConvolution", (2, 3, 3, 2, 2, 2, 1, 0, 1, 1), IMAGES),
    case("SpatialConvolutionLocal", (2, 2, 6, 5, 3, 2, 2, 1, 1, 0), IMAGES),
    Case("SpatialConvolutionMap", lambda: nn.SpatialConvolutionMap(connections(), 3, 2), (2, 3, 4, 5)),
    case("SpatialSubSampling", (2, 2, 3, 2, 1), IMAGES),
    case("TemporalConvolution", (3, 2, 3, 2), FRAMES),
    case("TemporalSubSampling", (3, 3, 2), FRAMES[1:]),
    case("VolumetricConvolution", (2, 2, 2, 3, 2, 1, 1, 2, 1, 1, 0), VOLUMES),
    case("VolumetricDilatedConvolution", (2, 2, 2, 2, 2, 1, 1, 1, 0, 0, 0, 2, 1, 2), VOLUMES),
    case("VolumetricFullConvolution", (2, 2, 2, 3, 2, 2, 1, 1), VOLUMES),
    # pooling and resampling
    case("SpatialMaxPooling", (3, 2, 2, 1, 1, 0), IMAGES),
    case("SpatialDilatedMaxPooling", (2, 2, 1, 1, 0, 0, 2, 2), IMAGES),
    case("SpatialAveragePooling", (3, 2, 2, 2, 1, 1), IMAGES),
    case("SpatialAdaptiveMaxPooling", (4, 2), IMAGES),
    case("SpatialAdaptiveAveragePooling", (4, 2), IMAGES),
    case("SpatialLPPooling", (2, 2, 2, 2), IMAGES),
    case("SpatialLPPooling", (2, 3, 2, 2), positive(*IMAGE)),
    Case("SpatialMaxUnpooling", lambda: unpooled(nn.SpatialMaxPooling(2, 2), nn.SpatialMaxUnpooling), (2, 2, 4, 6)),
    Case(
        "VolumetricMaxUnpooling", lambda: unpooled(nn.VolumetricMaxPooling(2, 2, 2), nn.VolumetricMaxUnpooling), VOLUMES
    ),
    case("VolumetricDilatedMaxPooling", (2, 2, 2, 1, 1, 1, 0, 0, 0, 2, 1, 2), VOLUMES),
    case("TemporalMaxPooling", (3, 2), FRAMES),
    case("VolumetricMaxPooling", (2, 2, 2), VOLUMES),
    case("VolumetricAveragePooling", (2, 2, 3, 1, 2, 1), VOLUMES),
    case("SpatialUpSamplingNearest", (2,), IMAGES),
    case("SpatialUpSamplingBilinear", (2,), IMAGES),
    *(case(f"Spatial{kind}Padding", (1, 2, 3, -1), IMAGES) for kind in ("Zero", "Reflection", "Replication")),
    case("VolumetricReplicationPadding", (1, 0, 2, 1, 0, 1), VOLUMES),
    case("ShaveImage", (1,), IMAGES),
    # normalisation
    case("BatchNormalization", (4,), ROWS),
    case("BatchNormalization", (4, 1e-3, 0.1, False), ROWS),
    case("SpatialBatchNormalization", (2,), IMAGES),
    case("VolumetricBatchNormalization", (2,), VOLUMES),
    case("InstanceNormalization", (2,), IMAGES),
    case("SpatialCrossMapLRN", (3, 0.5), (2, 5, 2, 3)),
    *(
        Case(name, lambda name=name: getattr(nn, name)(2, t7.rand(3, 3)), shape)
        for name in (f"Spatial{kind}Normalization" for kind in ("Subtractive", "Divisive", "Contrastive"))
        for shape in (IMAGE, IMAGES)
    ),
    # containers
    Case("Sequential", lambda: filled(nn.Sequential(), nn.Linear(4, 5), nn.ReLU(True), nn.Dropout()), ROWS),
    Case("Concat", lambda: filled(nn.Concat(2), nn.Linear(4, 2), nn.Tanh()), ROWS),
    Case("ConcatTable", lambda: filled(nn.ConcatTable(), nn.CMulTable(), nn.Identity()), PAIR),
    Case("DepthConcat", lambda: filled(nn.DepthConcat(2), nn.SpatialConvolution(2, 1, 3, 3), nn.Tanh()), IMAGES),
    Case("Parallel", lambda: filled(nn.Parallel(1, 1), nn.Linear(4, 2), nn.Tanh(), nn.Linear(4, 1)), ROWS),
    Case("ParallelTable", lambda: filled(nn.ParallelTable(), nn.Linear(4, 2), nn.Tanh()), PAIR),
    Case("MapTable", lambda: nn.MapTable(filled(nn.Sequential(), nn.Linear(4, 2), nn.Tanh())), PAIR),
    Case("Bottle", lambda: nn.Bottle(nn.Linear(6, 2)), IMAGES),
    Case("DataParallelTable", lambda: filled(nn.DataParallelTable(1), nn.Linear(4, 2)), ROWS),
    Case("Decorator", lambda: nn.Decorator(nn.Linear(4, 2)), ROWS),
    Case("GPU", lambda: nn.GPU(nn.Linear(4, 2), 1), ROWS),
    Case("gModule", graph, [ROWS, (3, 3)]),
    case("Maxout", (4, 2, 3), ROWS),
    *(Case(name, lambda name=name: getattr(nn, name)(nn.Linear(4, 2)), ROWS) for name in ("NaN", "Profile", "Serial")),
    Case("DontCast", lambda: nn.DontCast(nn.Linear(4, 2), True), ROWS),
    *(case("Convert", layouts, IMAGES) for layouts in ((), ("bhwc", "bchw"), ("chwb", "bf"))),
    case("Convert", ("hwc", "f"), IMAGE),
    # the rarer layers of nn
    *(case(name, (), [ROWS, PAIR]) for name in ("CAddTensorTable", "ZipTableOneToMany")),
    *(case("Collapse", (3,), shape) for shape in (IMAGE, IMAGES)),
    *(
        case(name, arguments, ROWS)
        for name, arguments in (("PrintSize", ()), ("WhiteNoise", (1,)), ("Constant", (2, 1)))
    ),
    case("OneHot", (4,), labels([1, 4, 1], [2, 4, 4])),
    case("LayerNormalization", (4, 0.5), ROWS),
    *(case(name, (4, 2), shape) for name in ("WeightedEuclidean", "LinearWeightNorm") for shape in (ROWS, (4,))),
    Case("WeightNorm", lambda: nn.WeightNorm(nn.SpatialConvolution(2, 3, 3, 2)), IMAGES),
    Case("WeightNorm with outputDim", lambda: nn.WeightNorm(nn.SpatialFullConvolution(2, 3, 3, 2), 2), IMAGES),
    Case("PartialLinear", lambda: after(nn.PartialLinear(4, 5), "setPartition", t7.Tensor([5, 2])), ROWS),
    case("SpatialDepthWiseConvolution", (2, 3, 3, 2, 1, 2, 1, 0), IMAGES),
    Case("SpatialFullConvolutionMap", lambda: nn.SpatialFullConvolutionMap(connections(), 3, 2, 2, 1), (3, 4, 5)),
    *(case("TemporalRowConvolution", arguments, FRAMES) for arguments in ((3, 2, 2), (7, 2, 1, True))),
    case("TemporalDynamicKMaxPooling", (2, 0.5), FRAMES),
    case("FeatureLPPooling", (3, 2, 2, True), FRAMES),
    case("FeatureLPPooling", (2, 1, 3), positive(5)),
    case("FeatureLPPooling", (2, 1, 1, True), FRAMES),
    case("UpSampling", (2,), VOLUMES),
    case("UpSampling", ({"oheight": 7, "owidth": 9}, "linear"), IMAGES),
    # dpnn
    Case("Inception", inception, IMAGES),
    Case("Inception of one image", inception, IMAGE),
    case("FireModule", (2, 2, 3, 1, "Tanh"), IMAGES),
    case("ArgMax", (1, 1, False), ROWS),
    Case("SpatialFeatNormalization", lambda: nn.SpatialFeatNormalization(t7.randn(2), t7.rand(2) + 1), IMAGES),
    case("TotalDropout", (0.1,), ROWS),
    case("SpatialRegionDropout", (0.4,), IMAGES),
    *(case("SpatialUniformCrop", arguments, IMAGES) for arguments in ((3, 4), (3, 3, (0.7, 1.4)))),
    # nnx
    *(case(name, (), FRAMES) for name in ("Minus", "MultiSoftMax", "SaturatedLU")),
    case("SpatialLinear", (2, 3), IMAGE),
    case("SpatialColorTransform", ("rgb2yuv",), (3, 2, 4)),
    Case("SpatialClassifier", lambda: nn.SpatialClassifier().add(nn.Linear(2, 3)), IMAGE),
    Case("SpatialNormalization", lambda: nn.SpatialNormalization(2, t7.rand(3, 3), 0.9), IMAGE),
    case("SpatialPadding", (1, -2, 0, 3, 3, 4, 0.5), IMAGES),
    case("SpatialDownSampling", (3, 2), IMAGE),
    case("SpatialMaxSampling", (4, 7), IMAGE),
    case("SpatialReSampling", (1.5, 2), IMAGES),
    case("SpatialUpSampling", (2, 3, 2, 3), IMAGES),
    *(
        case("SpatialReSamplingEx", (None, None, *size, mode), IMAGE)
        for mode in ("simple", "average", "bilinear")
        for size in ((3, 2), (8, 11))
    ),
    # waifu2x and inn
    Case("w2nn.LeakyReLU", nn.w2nn.LeakyReLU, ROWS),
    Case("w2nn.ScaleTable", nn.w2nn.ScaleTable, [IMAGES, (2, 2, 1, 1)]),
    Case("inn.SpatialMaxPooling", lambda: nn.inn.SpatialMaxPooling(2, 2), IMAGES),
    Case("inn.SpatialAveragePooling", lambda: nn.inn.SpatialAveragePooling(2, 2, 2, 2), IMAGES),
    Case("inn.SpatialCrossResponseNormalization", lambda: nn.inn.SpatialCrossResponseNormalization(3, 0.5), IMAGES),
    Case("inn.SpatialSameResponseNormalization", lambda: nn.inn.SpatialSameResponseNormalization(3, 0.5), IMAGES),
    Case("inn.SpatialPyramidPooling", lambda: nn.inn.SpatialPyramidPooling((1, 1), (3, 2)), IMAGES),
    Case("inn.ConstAffine", lambda: nn.inn.ConstAffine(2), IMAGES),
    Case("inn.MeanSubtraction", lambda: nn.inn.MeanSubtraction(t7.randn(*IMAGE)), IMAGES),
    # spatial transformers, style transfer and DenseNet
    case("AffineTransformMatrixGenerator", (), (3, 6)),
    case("AffineTransformMatrixGenerator", (True, True, True), (3, 4)),
    case("AffineTransformMatrixGenerator", (True, False, True), (3,)),
    case("AffineGridGeneratorBHWD", (3, 4), (2, 2, 3)),
    case("BilinearSamplerBHWD", (), [(2, 4, 5, 3), (2, 3, 3, 2)]),
    case("AdaptiveInstanceNormalization", (2,), [IMAGES, (2, 2, 3, 4)]),
    *(case("GramMatrix", (), shape) for shape in (IMAGE, IMAGES)),
    case("SpatialCircularPadding", (1, 2, 3, 1), IMAGES),
    case("DenseConnectLayerCustom", (4, {"growthRate": 2, "bottleneck": True}), [IMAGES, IMAGES]),
]

WEIGHTS = [0.5, 2.0, 1.0, 3.0]
CLASSES = labels(4, 1, 2)


def log_probabilities(*shape):
    return lambda: nn.LogSoftMax().forward(t7.randn(*shape).view(-1, shape[-1])).view(*shape)


def sequences():
    return [t7.LongTensor([[2, 2, 3], [4, 0, 0], [0, 0, 0]]), [6, 3, 2], [3, 1, 0]]


# These take `reduction`.
LOSSES = [
    *(case(name, (), ROWS, normal(12)) for name in ("AbsCriterion", "MSECriterion", "SmoothL1Criterion")),
    *(case(name, (), ROWS, signs(*ROWS)) for name in ("MarginCriterion", "SoftMarginCriterion")),
    *(
        case(name, w, ROWS, CLASSES)
        for name in ("ClassNLLCriterion", "CrossEntropyCriterion")
        for w in ((), (WEIGHTS,))
    ),
    case("ClassNLLCriterion", (WEIGHTS, True, 1), ROWS, CLASSES),
    case("CrossEntropyCriterion", (), (3, 4, 1, 1), CLASSES),
    case("CrossEntropyCriterion", (), (4,), lambda: 2),
    case("SpatialClassNLLCriterion", (WEIGHTS,), (2, 4, 1, 3), labels([[1, 4, 2]], [[3, 3, 1]])),
    case("MultiMarginCriterion", (), ROWS, CLASSES),
    case("MultiMarginCriterion", (2, WEIGHTS, 0.5), ROWS, CLASSES),
    case("MultiLabelMarginCriterion", (), ROWS, labels([2, 4, 0, 1], [0, 0, 0, 0], [3, 3, 1, 0])),
    case("DistKLDivCriterion", (), ROWS, lambda: t7.randn(*ROWS).cmax(0)),
    case("BCECriterion", (WEIGHTS,), positive(*ROWS), positive(*ROWS)),
    case("MultiLabelSoftMarginCriterion", (WEIGHTS,), ROWS, positive(*ROWS)),
    case("BCEWithLogitsCriterion", (WEIGHTS, True, WEIGHTS[::-1]), ROWS, positive(*ROWS)),
    case("PoissonNLLCriterion", (), ROWS, positive(*ROWS)),
    case("PoissonNLLCriterion", (False, True), positive(*ROWS), lambda: t7.rand(*ROWS).mul(5).floor()),
    case("HingeEmbeddingCriterion", (0.5,), positive(8), signs(8)),
    case("MarginRankingCriterion", (0.5,), [(8,), (8,)], signs(8)),
    case("CosineEmbeddingCriterion", (0.1,), [(8, 3), (8, 3)], signs(8)),
    *(case("TripletMarginCriterion", (0.5, p, 1e-6, swap), [(8, 3)] * 3) for p in (1, 2) for swap in (False, True)),
    case("CTCCriterion", (), log_probabilities(6, 3, 4), sequences),
    case("CTCCriterion", (3,), log_probabilities(4, 3), labels(1, 2)),
    case("ClassSimplexCriterion", (4,), ROWS, CLASSES),
    case("DistanceRatioCriterion", (), [(5,), (5,)]),
    case("SpatialAutoCropMSECriterion", (), IMAGE, normal(2, 8, 7)),
    Case("WeightedMSECriterion", lambda: nn.WeightedMSECriterion(t7.rand(4)), ROWS, normal(*ROWS)),
    Case(
        "cudnn's cross entropy", nn.cudnn.SpatialCrossEntropyCriterion, (2, 4, 1, 3), labels([[1, 4, 2]], [[3, 3, 1]])
    ),
]

COMBINATIONS = [
    case("L1Cost", (), ROWS),
    *(case("L1HingeEmbeddingCriterion", (9,), [(4,), (4,)], lambda y=y: y) for y in (1, -1)),
    Case("ModuleCriterion", lambda: nn.ModuleCriterion(nn.MSECriterion(), nn.Tanh(), nn.Abs()), ROWS, normal(*ROWS)),
    Case(
        "MultiCriterion",
        lambda: nn.MultiCriterion().add(nn.CrossEntropyCriterion(), 0.5).add(nn.MultiMarginCriterion()),
        ROWS,
        CLASSES,
    ),
    Case(
        "ParallelCriterion",
        lambda: nn.ParallelCriterion().add(nn.CrossEntropyCriterion(), 0.5).add(nn.MSECriterion(), 2),
        PAIR,
        lambda: [CLASSES(), t7.randn(*ROWS)],
    ),
    Case(
        "ParallelCriterion, one target",
        lambda: nn.ParallelCriterion(True).add(nn.AbsCriterion()).add(nn.MSECriterion(), 2),
        ROWS,
        normal(4),
    ),
]

LAYERS += [Case(*row) for row in RECURRENT_LAYERS]
COMBINATIONS += [Case(*row) for row in RECURRENT_LOSSES]
