"""Sample text from a checkpoint of torch-rnn or char-rnn, without Lua or a GPU.

python examples/sample_text.py checkpoint.t7 --start "ROMEO:" --length 500 --temperature 0.7
"""

import argparse
import codecs
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch7rs as t7

# Takes a token, and gives the score of each token that could come next. Tokens count from 1.
Step = Callable[[int], t7.Tensor]


def torch_rnn(model: Any) -> tuple[Mapping[str, int], Step]:
    """The layers keep their own state between calls."""
    model.evaluate().resetStates()
    for layer in model.rnns:
        layer.remember_states = True
    return model.token_to_idx, lambda token: model.forward(t7.LongTensor([[token]])).view(-1)


def char_rnn(checkpoint: Any) -> tuple[Mapping[str, int], Step]:
    """The network takes a token and the state, and gives the new state and then the log-probabilities."""
    network, settings = checkpoint.protos.rnn.float().evaluate(), checkpoint.opt
    parts = settings.num_layers * (2 if settings.get("model", "lstm") == "lstm" else 1)
    state = [t7.FloatTensor(1, settings.rnn_size) for _ in range(parts)]

    def step(token: int) -> Any:
        *state[:], scores = network.forward([t7.FloatTensor([token]), *state])
        return scores.view(-1)

    return checkpoint.vocab, step


def open_checkpoint(path: Path) -> tuple[Mapping[str, int], Step]:
    checkpoint = t7.load(path)
    if isinstance(checkpoint, t7.Table) and {"protos", "vocab", "opt"} <= checkpoint.keys():
        return char_rnn(checkpoint)
    model = checkpoint.get("model") if isinstance(checkpoint, t7.Table) else checkpoint
    if t7.typename(model) != "nn.LanguageModel":
        raise ValueError(f"{path} is not a checkpoint of torch-rnn or char-rnn")
    return torch_rnn(model)


def tokens_of(text: str, vocabulary: Mapping[str, int]) -> Iterator[int]:
    """torch-rnn has a token for each character, and char-rnn one for each byte."""
    for character in text:
        bytewise = character.encode(errors="surrogateescape").decode("ascii", "surrogateescape")
        for piece in [character] if character in vocabulary else bytewise:
            if piece not in vocabulary:
                raise ValueError(f"{character!r} is not in the model's vocabulary")
            yield vocabulary[piece]


def sample(path: Path, start: str, length: int, temperature: float) -> Iterator[str]:
    """`start`, and then `length` more tokens."""
    vocabulary, step = open_checkpoint(path)
    pieces = {token: piece for piece, token in vocabulary.items()}
    scores = t7.zeros(len(pieces))
    for token in tokens_of(start, vocabulary):
        scores = step(token)
    yield start
    for _ in range(length):
        if temperature:
            chosen = t7.multinomial(t7.exp((scores.double() - scores.max()) / temperature), 1)
        else:
            _, chosen = scores.max(0)
        token = 1 + int(chosen.item())
        yield pieces[token]
        scores = step(token)


def for_a_terminal(data: Iterator[bytes]) -> Iterator[bytes]:
    """Whole characters, without those that a terminal would take for commands."""
    for text in codecs.iterdecode(data, "utf-8", "replace"):
        yield re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", type=Path, help="the .t7 file")
    parser.add_argument("--start", default="", help="the text to continue")
    parser.add_argument("--length", type=int, default=2000, help="how many characters to add")
    parser.add_argument("--temperature", type=float, default=1, help="lower is safer, and 0 takes the likeliest")
    parser.add_argument("--seed", type=int, help="makes the text repeatable")
    options = parser.parse_args()
    if not options.temperature >= 0:
        parser.error("the temperature cannot be negative")
    if options.seed is not None:
        t7.manualSeed(options.seed)
    try:
        pieces = sample(options.checkpoint, options.start, options.length, options.temperature)
        data = (piece.encode(errors="surrogateescape") for piece in pieces)
        for chunk in for_a_terminal(data) if sys.stdout.isatty() else data:
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
    except (OSError, ValueError, NotImplementedError) as error:
        sys.exit(f"error: {error}")
    print()


if __name__ == "__main__":
    main()
