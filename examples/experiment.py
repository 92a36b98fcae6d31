"""An experiment in Torch7's style: options, a seed, a run directory with a log, and a checkpoint that resumes exactly.

It fits a softmax classifier to synthetic clusters. Stop it and run it again, or ask for more `-epochs`, and it goes on
to the numbers that one uninterrupted run gives.

    python examples/experiment.py -rate 0.2 -epochs 10
"""

from pathlib import Path

import torch7rs as t7

FEATURES, CLASSES, SAMPLES = 16, 4, 1024


def make_data() -> tuple[t7.Tensor, t7.Tensor]:
    """Points scattered around one centre for each class, and their classes as one-hot rows."""
    labels = t7.randint(0, CLASSES, (SAMPLES,)).long()
    points = t7.randn(CLASSES, FEATURES).index(0, labels) + 1.5 * t7.randn(SAMPLES, FEATURES)
    return points, t7.eye(CLASSES).index(0, labels)


def train_epoch(state: t7.Table, points: t7.Tensor, targets: t7.Tensor, params: t7.Table) -> float:
    """One pass of SGD with momentum over shuffled batches. Returns the mean loss."""
    loss = 0.0
    for batch in t7.randperm(SAMPLES).long().split(params.batchSize):
        x, y = points[batch], targets[batch]
        scores = x @ state.weight
        scores -= scores.max(1)[0]
        scores -= t7.exp(scores).sum(1).log()
        loss -= scores.dot(y)
        state.velocity.addmm(params.momentum, 1 / len(batch), x.t(), scores.exp() - y)
        state.weight.add(-params.rate, state.velocity)
    return loss / SAMPLES


def main() -> None:
    cmd = t7.CmdLine()
    cmd.text("Fit a softmax classifier to synthetic clusters")
    cmd.option("-seed", 1, "random seed")
    cmd.option("-threads", 1, "number of threads")
    cmd.option("-epochs", 5, "passes over the data")
    cmd.option("-batchSize", 32, "samples in a batch")
    cmd.option("-rate", 0.01, "learning rate")
    cmd.option("-momentum", 0.9, "share of the last step that is kept")
    cmd.option("-dir", "runs", "where run directories go")
    params = cmd.parse()

    t7.setnumthreads(params.threads)
    t7.manualSeed(params.seed)
    points, targets = make_data()

    run = Path(params.dir, cmd.string("experiment", params, ["dir", "epochs", "threads"]))
    run.mkdir(parents=True, exist_ok=True)
    checkpoint = run / "checkpoint.t7"
    if checkpoint.exists():
        state = t7.load(checkpoint)
        t7.setRNGState(state.rng)
    else:
        state = t7.Table(epoch=0, weight=t7.zeros(FEATURES, CLASSES), velocity=t7.zeros(FEATURES, CLASSES))

    with (run / "log").open("a", encoding="utf-8") as log, cmd.log(log, params):
        while state.epoch < params.epochs:
            timer = t7.Timer()
            loss = train_epoch(state, points, targets, params)
            state.epoch += 1
            state.rng = t7.getRNGState()
            t7.save(checkpoint, state)
            print(f"epoch {state.epoch}: loss {loss:.6f} in {timer.time().real:.3f} s")
        print(f"checkpoint: {checkpoint}")


if __name__ == "__main__":
    main()
