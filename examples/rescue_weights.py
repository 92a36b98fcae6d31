"""Rescue the weights of a .t7 file into safetensors, leaving its gradients and activations behind.

    python examples/rescue_weights.py model.t7 model.safetensors

The model need not be one that torch7rs can run. `torch7rs convert` does the same for every tensor.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy

import torch7rs as t7

LEARNED = {"weight", "bias", "running_mean", "running_var", "running_std"}


def rescue(source: Path, target: Path) -> None:
    tensors = t7.named_tensors(t7.load(source, mmap=True))
    weights = {
        name: np.ascontiguousarray(tensor)
        for name, tensor in tensors.items()
        if name.rpartition(".")[2] in LEARNED and tensor.dim()
    }
    if not weights:
        raise ValueError(f"none of the {len(tensors)} tensors in {source} is a weight or a bias")
    data = safetensors.numpy.save(weights)
    with target.open("xb") as file:
        file.write(data)
    for name, array in weights.items():
        print(f"{name!r}: {array.dtype} {array.shape}")
    print(f"kept {len(weights)} of {len(tensors)} tensors in {target}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="the .t7 file")
    parser.add_argument("target", type=Path, help="the safetensors file to create")
    options = parser.parse_args()
    try:
        rescue(options.source, options.target)
    except (OSError, ValueError, MemoryError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
