"""Recurrent layers become loops in a graph, never unrolled copies."""

import pytest

import torch7rs as t7
from support.recurrent_cases import chain, language_model, recurrence
from torch7rs import graph, nn
from torch7rs.testing import assert_close


def listed(sequencer):
    return chain(nn.SplitTable(1), sequencer, nn.SelectTable(-1))


@pytest.mark.parametrize(
    ("build", "loops"),
    [
        (lambda: nn.SeqLSTM(4, 4), ["recurrent"]),
        (lambda: nn.SeqLSTMP(4, 3, 2), ["scan"]),
        (lambda: nn.SeqGRU(4, 2).maskZero(), ["scan"]),
        (lambda: nn.cudnn.BLSTM(4, 2, 2), ["recurrent"] * 2),
        (lambda: nn.Sequencer(chain(nn.FastLSTM(4, 4), nn.Linear(4, 3), nn.GRU(3, 2))), ["recurrent"] * 2),
        (lambda: nn.Sequencer(recurrence()), ["scan"]),
        (lambda: listed(nn.Sequencer(nn.LSTM(4, 2))), ["scan"]),
        (lambda: listed(nn.BiSequencer(nn.FastLSTM(4, 2))), ["recurrent"] * 2),
        (lambda: listed(nn.BiSequencerLM(nn.GRU(4, 2))), ["recurrent"] * 2),
    ],
)
def test_the_length_and_the_batch_stay_free(build, loops):
    lowered = graph.lower(build(), t7.randn(5, 3, 4), free=True)
    assert [node.op for node in lowered.nodes if node.op in ("recurrent", "scan")] == loops
    assert all(isinstance(size, graph.FreeSize) for size in lowered.inputs[0].shape[:2])


def test_a_compiled_model_starts_every_sequence_anew():
    model, tokens = language_model(remembers=True, wordvec_size=5).evaluate(), t7.LongTensor([[1, 3, 2]])
    fresh, compiled = model.forward(tokens), nn.compile(model)
    assert_close([compiled(tokens), compiled(tokens)], [fresh, fresh])


def test_a_step_layer_needs_a_sequencer():
    with pytest.raises(graph.LoweringError, match=r"put it in nn\.Sequencer"):
        graph.lower(nn.GRU(4, 2), t7.randn(3, 4))
