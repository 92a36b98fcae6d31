"""Element-Research's rnn: layers that take a step at a time, sequencers that drive them, and fused layers."""

from torch7rs.nn._contrib.rnn.cells import GRU, LSTM, FastLSTM, MuFuRu
from torch7rs.nn._contrib.rnn.criterions import MaskZeroCriterion, RepeaterCriterion, SequencerCriterion
from torch7rs.nn._contrib.rnn.fused import SeqBRNN, SeqGRU, SeqLSTM, SeqLSTMP, SeqReverseSequence
from torch7rs.nn._contrib.rnn.layers import CopyGrad, LinearNoBias, SAdd
from torch7rs.nn._contrib.rnn.masking import LookupTableMaskZero, MaskZero, TrimZero
from torch7rs.nn._contrib.rnn.sequencers import BiSequencer, BiSequencerLM, RecurrentAttention, Repeater, Sequencer
from torch7rs.nn._contrib.rnn.stepping import AbstractRecurrent, AbstractSequencer
from torch7rs.nn._contrib.rnn.steps import NormStabilizer, Recurrence, Recurrent, Recursor

__all__ = [
    "GRU",
    "LSTM",
    "AbstractRecurrent",
    "AbstractSequencer",
    "BiSequencer",
    "BiSequencerLM",
    "CopyGrad",
    "FastLSTM",
    "LinearNoBias",
    "LookupTableMaskZero",
    "MaskZero",
    "MaskZeroCriterion",
    "MuFuRu",
    "NormStabilizer",
    "Recurrence",
    "Recurrent",
    "RecurrentAttention",
    "Recursor",
    "Repeater",
    "RepeaterCriterion",
    "SAdd",
    "SeqBRNN",
    "SeqGRU",
    "SeqLSTM",
    "SeqLSTMP",
    "SeqReverseSequence",
    "Sequencer",
    "SequencerCriterion",
    "TrimZero",
]
