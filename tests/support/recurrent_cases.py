"""A small working example of every recurrent class, as `(name, build, input)` and for criterions a target."""

import torch7rs as t7
from torch7rs import nn
from torch7rs.nn import char_rnn, cudnn, torch_rnn

STEP, SEQUENCE, STEPS = (3, 4), (5, 3, 4), [(3, 4)] * 5


def chain(*modules):
    model = nn.Sequential()
    for module in modules:
        model.add(module)
    return model


def with_fields(module, **fields):
    t7.fields(module).update(fields)
    return module


def tokens(low, *shape):
    return lambda: t7.LongTensor(*shape).random(low, 4)


def embedded(*modules):
    """Tokens of 0 make steps of zeros, which stay so when the weights are nudged."""
    return chain(nn.LookupTableMaskZero(4, 4), *modules)


def recurrence():
    sums = nn.ParallelTable().add(nn.GRU(4, 2)).add(nn.Linear(2, 2))
    return nn.Recurrence(chain(sums, nn.CAddTable(), nn.Tanh()), 2, 1)


def attention():
    glimpse = chain(nn.SelectTable(1), nn.FastLSTM(4, 2))
    return with_fields(nn.RecurrentAttention(glimpse, nn.Linear(2, 3), 3, [2]), forwardActions=True)


def language_model(model_type="lstm", remembers=False, **settings):
    sizes = {"wordvec_size": 3, "rnn_size": 5, "num_layers": 2}
    model = torch_rnn.LanguageModel(idx_to_token=list("ab é"), model_type=model_type, **sizes | settings)
    for layer in model.rnns:
        layer.remember_states = remembers
    return model


RECURRENT_LAYERS = [
    ("SeqLSTM", lambda: nn.SeqLSTM(4, 2), SEQUENCE),
    ("SeqLSTM, given state", lambda: nn.SeqLSTM(4, 2), [(3, 2), (3, 2), SEQUENCE]),
    ("SeqLSTMP, batch first", lambda: with_fields(nn.SeqLSTMP(4, 6, 2), batchfirst=True), SEQUENCE),
    ("SeqGRU", lambda: nn.SeqGRU(4, 2), [(3, 2), SEQUENCE]),
    ("SeqGRU, LookupTableMaskZero", lambda: embedded(nn.SeqGRU(4, 2).maskZero()), tokens(0, 5, 3)),
    ("SeqBRNN, SeqReverseSequence", lambda: nn.SeqBRNN(4, 2, True), SEQUENCE),
    ("Sequencer, LSTM", lambda: nn.Sequencer(nn.LSTM(4, 2)), STEPS),
    ("LSTM, no peepholes", lambda: nn.Sequencer(nn.LSTM(4, 2, cell2gate=False)), (5, 4)),
    ("FastLSTM, LinearNoBias", lambda: nn.Sequencer(nn.FastLSTM(4, 2)), SEQUENCE),
    ("FastLSTM, dropout", lambda: nn.Sequencer(nn.FastLSTM(4, 2, p=0.3)), SEQUENCE),
    ("FastLSTM, graph", lambda: nn.Sequencer(nn.FastLSTM(4, 2, usenngraph=True)), STEPS),
    ("FastLSTM, masked", lambda: embedded(nn.Sequencer(nn.FastLSTM(4, 2).maskZero(1))), tokens(0, 5, 3)),
    ("LSTM, TrimZero", lambda: embedded(nn.Sequencer(nn.LSTM(4, 2).trimZero(1))), tokens(0, 5, 3)),
    ("GRU, SAdd", lambda: nn.Sequencer(nn.GRU(4, 2)), STEPS),
    ("MuFuRu", lambda: nn.Sequencer(nn.MuFuRu(4, 2, ["keep", "replace", "mul", "diff", "forget"])), SEQUENCE),
    ("Recurrent", lambda: nn.Sequencer(nn.Recurrent(2, nn.Linear(4, 2), nn.Linear(2, 2))), STEPS),
    ("Recurrence", lambda: nn.Sequencer(recurrence()), SEQUENCE),
    ("Recursor, stack", lambda: nn.Sequencer(chain(nn.GRU(4, 3), nn.Dropout(), nn.LSTM(3, 2), nn.Tanh())), SEQUENCE),
    ("Recursor, nested", lambda: nn.Sequencer(nn.Decorator(chain(nn.FastLSTM(4, 3), nn.Linear(3, 2)))), STEPS),
    ("NormStabilizer, CopyGrad", lambda: nn.Sequencer(nn.NormStabilizer(0)), STEPS),
    ("MaskZero", lambda: embedded(nn.Sequencer(nn.MaskZero(nn.Linear(4, 2), 1))), tokens(0, 5, 3)),
    ("Repeater", lambda: nn.Repeater(nn.GRU(4, 2), 3), STEP),
    ("BiSequencer, ZipTable, ReverseTable", lambda: nn.BiSequencer(nn.FastLSTM(4, 2)), STEPS),
    ("BiSequencerLM", lambda: nn.BiSequencerLM(nn.GRU(4, 2), nn.LSTM(4, 2), nn.CAddTable()), STEPS),
    ("RecurrentAttention", attention, STEP),
    ("torch-rnn's LSTM", lambda: torch_rnn.LSTM(4, 2), [(5, 2), SEQUENCE]),
    ("VanillaRNN", lambda: torch_rnn.VanillaRNN(4, 2), SEQUENCE),
    ("LanguageModel", lambda: language_model(dropout=0.2), tokens(1, 3, 5)),
    ("TemporalAdapter", lambda: torch_rnn.TemporalAdapter(nn.LogSoftMax()), SEQUENCE),
    ("char-rnn's OneHot", lambda: chain(char_rnn.OneHot(4), nn.Linear(4, 2)), tokens(1, 3)),
    *(
        (f"cudnn.{cls.__name__}", lambda cls=cls: cls(4, 2, 2, cls is cudnn.BGRU, 0.3), SEQUENCE)
        for cls in (cudnn.RNN, cudnn.RNNReLU, cudnn.RNNTanh, cudnn.LSTM, cudnn.GRU, cudnn.BLSTM, cudnn.BGRU)
    ),
]

RECURRENT_LOSSES = [
    ("SequencerCriterion", lambda: nn.SequencerCriterion(nn.CrossEntropyCriterion(), True), SEQUENCE, tokens(1, 5, 3)),
    ("RepeaterCriterion", lambda: nn.RepeaterCriterion(nn.CrossEntropyCriterion()), STEPS, tokens(1, 3)),
    ("MaskZeroCriterion", lambda: nn.MaskZeroCriterion(nn.CrossEntropyCriterion(), 1), STEP, tokens(1, 3)),
    ("TemporalCrossEntropyCriterion", torch_rnn.TemporalCrossEntropyCriterion, SEQUENCE, tokens(0, 5, 3)),
]
