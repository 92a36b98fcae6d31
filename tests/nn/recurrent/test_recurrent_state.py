"""What recurrent layers carry from one call to the next, and going back through it."""

import pytest

import torch7rs as t7
from support.recurrent_cases import chain, language_model, recurrence, with_fields
from torch7rs import nn
from torch7rs.nn import cudnn, torch_rnn
from torch7rs.testing import assert_close

STEP_LAYERS = {
    "LSTM": lambda: nn.LSTM(4, 2),
    "LSTM without peepholes": lambda: nn.LSTM(4, 2, cell2gate=False),
    "FastLSTM": lambda: nn.FastLSTM(4, 2),
    "masked FastLSTM": lambda: nn.FastLSTM(4, 2).maskZero(1),
    "trimmed GRU": lambda: nn.GRU(4, 2).trimZero(1),
    "Recurrent": lambda: nn.Recurrent(2, nn.Linear(4, 2), nn.Linear(2, 2)),
    "Recurrence": recurrence,
    "stack": lambda: nn.Recursor(chain(nn.FastLSTM(4, 3), nn.Linear(3, 3), nn.Tanh(), nn.GRU(3, 2))),
}
# Each remembers, and has time in the dimension given.
REMEMBERING = {
    **{name: (lambda build=build: nn.Sequencer(build()).remember(), 0) for name, build in STEP_LAYERS.items()},
    "SeqLSTM": (lambda: nn.SeqLSTM(4, 2).remember(), 0),
    "SeqLSTMP": (lambda: with_fields(nn.SeqLSTMP(4, 3, 2), batchfirst=True).remember(), 1),
    "SeqGRU": (lambda: chain(nn.SeqGRU(4, 2)).remember(), 0),
    "torch-rnn's LSTM": (lambda: with_fields(torch_rnn.LSTM(4, 2), remember_states=True), 1),
    "VanillaRNN": (lambda: with_fields(torch_rnn.VanillaRNN(4, 2), remember_states=True), 1),
    "cudnn.LSTM": (lambda: cudnn.LSTM(4, 2, 2, rememberStates=True), 0),
    "cudnn.GRU": (lambda: cudnn.GRU(4, 2, 2, batchFirst=True, rememberStates=True), 1),
}


@pytest.fixture(autouse=True)
def seeded():
    t7.manualSeed(5)


def padded_sequence():
    x = t7.randn(6, 3, 4)
    x[0, 0] = x[3, 1] = x[4] = 0
    return x


@pytest.mark.parametrize("mode", ["training", "evaluate"])
@pytest.mark.parametrize("name", REMEMBERING)
def test_a_sequence_in_pieces_gives_what_it_does_whole(name, mode):
    build, time = REMEMBERING[name]
    model, x = getattr(build(), mode)(), t7.randn(6, 6, 4)
    whole = model.forward(x)
    model.forget()
    outputs = [model.forward(x.narrow(time, 0, 3)), model.forward(x.narrow(time, 3, 1))]
    model = t7.deserialize(t7.serialize(model))  # the state is saved too
    assert_close(t7.cat([*outputs, model.forward(x.narrow(time, 4, 2))], time), whole)
    assert_close(model.clearState().forget().forward(x), whole)


def test_a_second_pass_with_remember_states_continues_the_first():
    model, tokens = language_model(remembers=True).evaluate(), t7.LongTensor([[1, 3, 2], [4, 4, 1]])
    twice = model.forward(t7.cat([tokens, tokens], 1))
    assert_close([model.resetStates().forward(tokens), model.forward(tokens)], twice.chunk(2, 1))
    with pytest.raises(ValueError, match=r"batch of 2, not 1: call resetStates\(\)"):
        model.forward(tokens[:1])


@pytest.mark.parametrize("build", [lambda: nn.SeqGRU(4, 2), lambda: nn.Sequencer(nn.GRU(4, 2))])
@pytest.mark.parametrize("remember", ["both", "train", "eval", "neither"])
def test_remember_names_the_modes(build, remember):
    model, x = build().remember(remember), t7.randn(2, 3, 4)
    fresh = model.forward(x)
    for mode, method in (("eval", model.evaluate), ("train", model.training)):
        assert_close(method().forward(x), fresh)  # a change of mode forgets
        assert model.forward(x).equal(fresh) == (remember not in ("both", mode))


@pytest.mark.parametrize("halves", [False, True])
@pytest.mark.parametrize("name", STEP_LAYERS)
def test_stepping_by_hand_agrees_with_a_sequencer(name, halves):
    layer, x, gradOutput = STEP_LAYERS[name](), padded_sequence(), t7.randn(6, 3, 2)
    sequencer = nn.Sequencer(layer.clone())
    expected = [sequencer.forward(x), sequencer.backward(x, gradOutput), sequencer.gradParameters()]
    outputs, gradInputs = [layer.forward(step) for step in x], []
    for time in reversed(range(6)):
        if halves:
            gradInputs.insert(0, layer.updateGradInput(x[time], gradOutput[time]))
            layer.accGradParameters(x[time], gradOutput[time])
        else:
            gradInputs.insert(0, layer.backward(x[time], gradOutput[time]))
    assert_close([t7.stack(outputs), t7.stack(gradInputs), layer.gradParameters()], expected)
    with pytest.raises(ValueError, match="no step left"):
        layer.backward(x[0], gradOutput[0])


@pytest.mark.parametrize("name", STEP_LAYERS)
def test_every_step_follows_weights_that_move(name):
    model, x = nn.Sequencer(STEP_LAYERS[name]()), t7.randn(4, 3, 4)
    model.forward(x)
    model = t7.deserialize(t7.serialize(model)).training()
    model.getParameters()[0].uniform(-1, 1)
    linear = model.findModules("nn.Linear")[0][0]
    linear.weight = linear.weight * 2
    assert_close(model.forward(x), model.clone().clearState().forward(x))


@pytest.mark.parametrize("name", ["LSTM", "FastLSTM", "trimmed GRU"])
def test_an_encoder_starts_a_decoder_and_learns_from_it(name):
    layer, x, gradOutput = STEP_LAYERS[name](), t7.randn(6, 3, 4), t7.randn(6, 3, 2)
    whole = nn.Sequencer(layer.clone())
    expected = [whole.forward(x)[3:], whole.backward(x, gradOutput), whole.gradParameters()]
    encoder, decoder = layer, layer.clone("weight", "bias", "gradWeight", "gradBias")
    encoding, decoding = nn.Sequencer(encoder), nn.Sequencer(decoder).remember()
    encoding.forward(x[:3])
    decoder.setHiddenState(0, encoder.getHiddenState())
    output, late = decoding.forward(x[3:]), decoding.backward(x[3:], gradOutput[3:])
    encoder.setGradHiddenState(3, decoder.getGradHiddenState(0))
    early = encoding.backward(x[:3], gradOutput[:3])
    assert_close([output, t7.cat([early, late], 0), encoder.gradParameters()], expected)


def test_only_rho_steps_are_kept_and_one_when_evaluating():
    layer, x = nn.FastLSTM(4, 2, 3), t7.randn(3, 4)
    for mode, kept in ((layer.training, 3), (layer.evaluate, 1)):
        mode().forget()
        for _ in range(20):
            output = layer.forward(x)
        assert len(layer.outputs) == kept + 1
        for _ in range(kept):
            layer.backward(x, output)
        with pytest.raises(ValueError, match="no step left"):
            layer.backward(x, output)


@pytest.mark.parametrize("name", ["SeqLSTMP", "FastLSTM", "LSTM without peepholes", "stack", "cudnn.GRU"])
def test_an_update_at_once_equals_one_after_backward(name):
    model, x = REMEMBERING[name][0](), t7.randn(3, 3, 4)
    twin, gradOutput = model.clone(), t7.randn(3, 3, 2)
    for each in (model, twin):
        each.forward(x)
    model.backwardUpdate(x, gradOutput, 0.1)
    twin.backward(x, gradOutput)
    twin.updateParameters(0.1)
    assert_close(model.parameters(), twin.parameters())
    assert all(gradient.eq(0).all() for gradient in model.gradParameters())


def test_a_changed_cell_is_run_as_it_is():
    layer, x = nn.FastLSTM(4, 2), t7.randn(5, 3, 4)
    standard = nn.Sequencer(layer.clone()).forward(x)
    layer.replace(lambda module: nn.ReLU() if isinstance(module, nn.Tanh) else module)
    by_hand = t7.stack([layer.forward(step) for step in x])
    assert_close(nn.Sequencer(layer).forward(x), by_hand)
    assert abs(by_hand - standard).max() > 0.01


def test_batch_normalisation_sees_every_step():
    layer = nn.FastLSTM(4, 2, momentum=0.5, bn=True)
    x = t7.stack([t7.randn(3, 4)] * 3)
    nn.Sequencer(layer).forward(x)
    assert_close(layer.findModules("nn.BatchNormalization")[0][0].running_mean, layer.i2g.output.mean(0)[0] * 0.875)


def test_the_stabilizer_adds_the_gradient_of_its_penalty():
    model, x = nn.Sequencer(nn.NormStabilizer(3)), t7.DoubleTensor([[[3, 4]], [[0, 1]], [[0, 0]]])
    assert model.forward(x).equal(x)
    # The norms go 5, 1, 0. Each is pulled by 2 * beta times its differences from its neighbours.
    assert_close(model.backward(x, t7.zeros_like(x)), t7.DoubleTensor([[[14.4, 19.2]], [[0, -18]], [[0, 0]]]))


def test_padding_is_left_out_of_a_loss():
    x, target = t7.DoubleTensor([[1, 2], [0, 0], [3, 4]]), t7.ones(3, 2)
    criterion = nn.MaskZeroCriterion(nn.MSECriterion(), 1)
    assert criterion.forward(x, target) == 3.5
    assert criterion.backward(x, target).tolist() == [[0, 0.5], [0, 0], [1, 1.5]]
    assert criterion.forward(x.zero(), target) == 0 and criterion.backward(x, target).equal(x)


def test_the_fields_tell_which_lstm_a_file_holds():
    saved = t7.deserialize(t7.serialize([nn.LSTM(4, 2), torch_rnn.LSTM(4, 2)]))
    assert [type(layer) for layer in saved] == [nn.LSTM, torch_rnn.LSTM]
    assert [str(layer) for layer in saved] == ["nn.LSTM(4 -> 2)"] * 2


@pytest.mark.parametrize(
    ("build", "input", "message"),
    [
        (lambda: nn.SeqLSTM(4, 2), t7.zeros(5, 3), r"\(T, N, 4\)"),
        (lambda: nn.SeqGRU(4, 2), [t7.zeros(2, 2), t7.zeros(5, 3, 4)], r"a state of shape \(3, 2\)"),
        (lambda: nn.Sequencer(nn.GRU(4, 2)), t7.zeros(5, 3, 3), r"\(T, N, 4\)"),
        (lambda: nn.Sequencer(nn.GRU(4, 2)), [], "at least one step"),
        (lambda: with_fields(cudnn.LSTM(4, 2, 1), numLayers=10**12), t7.zeros(5, 3, 4), "too small"),
    ],
)
def test_what_does_not_fit_is_refused(build, input, message):
    with pytest.raises(ValueError, match=message):
        build().forward(input)
