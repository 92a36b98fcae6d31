"""Train a small convolutional network on scikit-learn's 8 x 8 digits.

    python examples/train_digits.py --dir digits --epochs 12

After each epoch it saves DIR/checkpoint.t7, a table of `model`, `state` (Adam's), `epoch` and `accuracy`, and a later
run continues from there. DIR/digits.t7 holds the images and labels, so that a Lua script can continue too.
"""

import argparse
import sys
from pathlib import Path

from rich.progress import track

import torch7rs as t7
from torch7rs import nn, optim

BATCH_SIZE = 32
HELD_OUT = 360


def load_digits(path: Path) -> t7.Table:
    """The tables `train` and `test`, each with `data` (N x 1 x 8 x 8, from 0 to 1) and `labels` (the digit plus 1)."""
    if not path.exists():
        from sklearn import datasets  # type: ignore[import-untyped]

        digits = datasets.load_digits()
        images, labels = t7.FloatTensor(digits.images[:, None] / 16), t7.LongTensor(digits.target + 1)
        t7.manualSeed(0)
        order = t7.randperm(len(labels)).long()
        parts = {"train": order[HELD_OUT:], "test": order[:HELD_OUT]}
        t7.save(path, {name: {"data": images[rows], "labels": labels[rows]} for name, rows in parts.items()})
    loaded: t7.Table = t7.load(path)
    return loaded


def new_model() -> nn.Module:
    model = nn.Sequential()
    for inputs, outputs in ((1, 16), (16, 32)):
        model.add(nn.SpatialConvolution(inputs, outputs, 3, 3, 1, 1, 1, 1)).add(nn.SpatialBatchNormalization(outputs))
        model.add(nn.ReLU()).add(nn.SpatialMaxPooling(2, 2))
    model.add(nn.View(32 * 2 * 2).setNumInputDims(3)).add(nn.Linear(32 * 2 * 2, 10)).add(nn.LogSoftMax())
    return model.float()


def train_epoch(model: nn.Module, train: t7.Table, state: t7.Table, title: str) -> float:
    """One pass over the training set in random order. Returns the mean loss."""
    criterion = nn.ClassNLLCriterion().float()
    weights, gradients = model.training().getParameters()

    def feval(_: t7.Tensor) -> tuple[float, t7.Tensor]:
        gradients.zero()
        scores = model.forward(images)
        loss = criterion.forward(scores, labels)
        model.backward(images, criterion.backward(scores, labels))
        return loss, gradients

    total = 0.0
    batches = t7.randperm(len(train.labels)).long().split(BATCH_SIZE)
    for rows in track(batches, title, transient=True) if sys.stdout.isatty() else batches:
        images, labels = train.data[rows], train.labels[rows]
        _, (loss,) = optim.adam(feval, weights, state)
        total += loss * len(rows)
    return total / len(train.labels)


def accuracy(model: nn.Module, test: t7.Table) -> float:
    _, indices = model.evaluate().forward(test.data).max(1)
    return float((indices.view(-1) + 1).eq(test.labels).sum() / len(test.labels))


def run(folder: Path, epochs: int, rate: float, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    digits, path = load_digits(folder / "digits.t7"), folder / "checkpoint.t7"
    if path.exists():
        checkpoint = t7.load(path)
        if not (isinstance(checkpoint, dict) and {"model", "state", "epoch"} <= checkpoint.keys()):
            raise ValueError(f"{path} is not a checkpoint of this script")
        print(f"continuing after epoch {checkpoint['epoch']}")
    else:
        t7.manualSeed(seed)
        checkpoint = {"model": new_model(), "state": t7.Table(learningRate=rate, learningRateDecay=0.005), "epoch": 0}
    model = checkpoint["model"]
    for epoch in range(checkpoint["epoch"] + 1, epochs + 1):
        t7.manualSeed(seed + epoch)  # so that a continued run takes the same steps as an unbroken one
        loss = train_epoch(model, digits.train, checkpoint["state"], f"epoch {epoch}")
        checkpoint.update(epoch=epoch, accuracy=accuracy(model, digits.test))
        model.clearState()
        t7.save(path, checkpoint)
        print(f"epoch {epoch}: loss {loss:.4f}, held-out accuracy {checkpoint['accuracy']:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dir", type=Path, default=Path("digits"), help="the run's folder")
    parser.add_argument("--epochs", type=int, default=12, help="the epoch to stop after")
    parser.add_argument("--rate", type=float, default=0.005, help="the learning rate of a new run")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    try:
        run(options.dir, options.epochs, options.rate, options.seed)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
