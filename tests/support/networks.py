"""Random networks, for comparing the ways of running one."""

import random

import torch7rs as t7
from support.nn_cases import filled
from support.recurrent_cases import chain
from torch7rs import nn

_MAX_ELEMENTS = 20_000
_MAX_VALUE = 30  # so that single precision meets an absolute tolerance


def random_network(seed):
    """A Double model in evaluation mode, and an input that it takes."""
    t7.manualSeed(seed)
    maker = _Maker(seed)
    shape = [*maker.choice([[], [1], [2], [3]]), maker.planes(), maker.randint(4, 13), maker.randint(4, 13)]
    x = t7.randn(*shape)
    if maker.random() < 0.2:
        model = maker.graph([x, x], 2, maker.randint(1, 3))
        return model.evaluate(), [x, t7.randn(*shape)]
    model, y = maker.chain(x, 2, maker.randint(1, 5))
    if maker.random() < 0.2:
        model.add(filled(nn.ConcatTable(), nn.Identity(), *(maker.chain(y, 0, 2)[0] for _ in range(2))))
    return model.evaluate(), x


class _Maker(random.Random):
    """Draws layers until one takes the input. With `keeps`, the output must have the input's shape."""

    def __init__(self, seed):
        super().__init__(seed)
        self.convolutions = []

    def flag(self):
        return self.random() < 0.5

    def planes(self):
        return self.choice([1, 2, 3, 4, 8, 12, 17, 32])

    def pair(self, low, high):
        return [self.randint(low, high) for _ in range(2)] if self.flag() else [self.randint(low, high)] * 2

    def chain(self, x, depth, length, keeps=False):
        model = nn.Sequential()
        while len(model) < length:
            kinds = [self.activation, self.scaling, self.normalization, self.reshaping]
            kinds += [self.convolution] * 2 + [self.pooling, self.resizing] if x.dim() > 2 else [self.linear]
            kind = self.choice(kinds + [self.residual, self.branches] * bool(depth))
            try:
                layer = kind(x, depth - 1) if kind in (self.residual, self.branches) else kind(x)
                y = layer.evaluate().forward(x.clone())
            except (IndexError, ValueError):
                continue
            if (y.shape == x.shape if keeps else y.nElement() < _MAX_ELEMENTS) and y.clone().abs().max() < _MAX_VALUE:
                model.add(layer)
                x = y.clone()
        return model, x

    def activation(self, x):
        in_place = self.flag()
        slopes = nn.PReLU(self.choice([0, x.size(int(x.dim() > 1))]))
        slopes.weight.uniform(-1, 2)
        layers = [nn.ReLU(in_place), nn.LeakyReLU(self.uniform(-1, 2), in_place), nn.HardTanh(-0.4, 0.7, in_place)]
        return self.choice([*layers * 2, slopes, nn.ELU(0.5, in_place), nn.Tanh(), nn.Sigmoid(), nn.SoftMax()])

    def scaling(self, x):
        number, in_place = self.uniform(-2, 2), self.flag()
        by_plane = [x.size(-3), 1, 1] if x.dim() > 2 else [x.size(-1)]
        layers = [
            nn.MulConstant(number, in_place),
            nn.AddConstant(number, in_place),
            nn.Dropout(0.3, self.flag(), in_place),
        ]
        return self.choice([*layers, nn.CMul(*by_plane), nn.CAdd(*by_plane), nn.Identity(), nn.Contiguous()])

    def normalization(self, x):
        planes = x.size(-3 if x.dim() > 2 else -1)
        if x.dim() > 2 and x.size(-1) * x.size(-2) > 8 and self.random() < 0.3:
            return self.choice([nn.InstanceNormalization(planes), nn.SpatialCrossMapLRN(self.randint(1, 5), 0.5)])
        layer = (nn.SpatialBatchNormalization if x.dim() > 2 else nn.BatchNormalization)(planes, 1e-3, 0.1, self.flag())
        for vector in (layer.running_mean, *layer.parameters()):
            vector.normal()
        layer.running_var.uniform(0.5, 2)
        return layer

    def linear(self, x):
        layer = nn.Linear(x.size(-1), self.choice([min(x.size(-1), 64), self.planes()]), self.flag())
        if self.flag():
            return layer
        decoder = nn.Linear(*layer.weight.shape)
        decoder.weight.set(layer.weight.t())
        return chain(layer, self.choice([nn.Tanh(), nn.ReLU(True)]), decoder)

    def convolution(self, x):
        planes = x.size(-3)
        if (twins := [layer for layer in self.convolutions if layer.nInputPlane == planes]) and self.random() < 0.2:
            twin = self.choice(twins)
            return twin if self.flag() else twin.clone("weight")
        filters, kernel = self.choice([planes, self.planes()]), self.pair(1, 5)
        stride, pad = (self.pair(1, 3), self.pair(0, 3)) if self.flag() else ([1, 1], [k // 2 for k in kernel])
        arguments = planes, filters, *kernel, *stride, *pad
        match self.randrange(5):
            case 0:
                layer = nn.SpatialDilatedConvolution(*arguments, *self.pair(1, 3))
            case 1:
                layer = nn.SpatialFullConvolution(*arguments, *map(self.randrange, stride))
            case 2:
                groups = self.choice([n for n in (1, 2, 4, planes) if planes % n == filters % n == 0])
                layer = nn.SpatialConvolution(planes // groups, *arguments[1:])
                layer.nInputPlane, layer.groups = planes, groups
            case _:
                layer = nn.SpatialConvolution(*arguments)
        self.convolutions.append(layer.noBias() if self.random() < 0.3 else layer)
        return chain(self.padding(), layer) if not any(pad) and self.flag() else layer

    def padding(self):
        kind = self.choice([nn.SpatialZeroPadding, nn.SpatialReflectionPadding, nn.SpatialReplicationPadding])
        across, down = self.pair(0, 3)
        return kind(across, across, down, down) if self.flag() else kind(*self.pair(-2, 3), *self.pair(-2, 3))

    def pooling(self, x):
        kernel = self.pair(1, 4)
        arguments = *kernel, *self.pair(1, 3), *(self.randint(0, k // 2) for k in kernel)
        match self.randrange(6):
            case 0:
                return self.choice([nn.SpatialAdaptiveMaxPooling, nn.SpatialAdaptiveAveragePooling])(*kernel)
            case 1:
                layer = nn.SpatialDilatedMaxPooling(*arguments, *self.pair(1, 2))
            case 2 | 3:
                layer = nn.SpatialMaxPooling(*arguments)
            case 4:
                layer = nn.SpatialAveragePooling(*arguments)
            case _:
                layer = nn.SpatialAveragePooling(*arguments).setCountExcludePad()
        layer = layer.ceil() if self.flag() else layer
        return chain(self.padding(), layer) if self.random() < 0.3 else layer

    def resizing(self, x):
        factor = self.randint(1, 3)
        kinds = nn.SpatialUpSamplingNearest, nn.SpatialUpSamplingBilinear, nn.PixelShuffle, nn.ShaveImage
        return self.padding() if self.flag() else self.choice(kinds)(factor)

    def reshaping(self, x):
        sample = x.shape[1 - x.dim() % 2 :]
        count, dim = x.nElement() // (1 if x.dim() % 2 else x.size(0)), self.randint(1 + (x.dim() % 2 == 0), x.dim())
        layers = [nn.View(count), nn.View(-1).setNumInputDims(len(sample)), nn.View(-1, count), nn.Reshape(count)]
        layers += [nn.Narrow(dim, 2, -1), nn.Padding(dim, self.choice([-2, 1]), None, self.choice([0, 0.5]))]
        return self.choice([*layers, nn.Transpose((dim, x.dim())), nn.View(*sample)])

    def merging(self):
        return self.choice([nn.CAddTable(), nn.CAddTable(), nn.CAddTable(True), nn.CMulTable(), nn.CMaxTable()])

    def residual(self, x, depth):
        ways = [self.chain(x, depth, self.randint(0, 3), keeps=True)[0] for _ in range(self.randint(2, 3))]
        return (
            chain(filled(nn.ConcatTable(), *ways), self.merging()) if self.random() < 0.7 else self.graph([x], depth, 1)
        )

    def branches(self, x, depth):
        dim, keeps = self.choice([1 + (x.dim() % 2 == 0)] * 3 + [x.dim()]), self.flag()
        ways = [self.chain(x, depth, self.randint(0, 2), keeps)[0] for _ in range(self.randint(1, 3))]
        if keeps and self.flag():
            return chain(filled(nn.ConcatTable(), *ways), nn.JoinTable(dim))
        return filled(nn.Concat(dim) if keeps else nn.DepthConcat(dim), *ways)

    def graph(self, inputs, depth, outputs):
        """An nngraph whose nodes all have the shape of the inputs, and read any earlier ones."""
        starts = [nn.Identity()() for _ in inputs]
        nodes, unread = list(starts), list(starts)
        for _ in range(self.randint(outputs, 5)):
            sources = self.sample(nodes, min(len(nodes), self.randint(1, 2)))
            layer = self.merging() if sources[1:] else self.chain(inputs[0], max(depth - 1, 0), 2, keeps=True)[0]
            nodes.append(layer(sources))
            unread = [node for node in unread if node not in sources] + nodes[-1:]
        last = self.merging()(unread) if unread[1:] else unread[0]
        return nn.gModule(starts, [last, *self.sample(nodes[len(starts) : -1], outputs - 1)])
