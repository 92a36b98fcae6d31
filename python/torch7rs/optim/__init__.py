"""Optimisers, called as in Torch7: ``optim.sgd(feval, x, config, state)``.

``feval(x)`` returns the loss and its gradient. Each call moves ``x`` in place and returns ``x`` with the list of
losses it saw. ``config`` holds the settings and ``state`` what is carried from call to call; without a ``state``,
``config`` holds both. Their keys are Torch7's, so a state saved by either resumes in the other.
"""

from torch7rs.optim._first_order import adadelta, adagrad, adam, adamax, asgd, nag, rmsprop, rprop, sgd
from torch7rs.optim._iterative import FistaLS, cg, checkgrad, cmaes, de, lbfgs, lswolfe, polyinterp

__all__ = [
    "FistaLS",
    "adadelta",
    "adagrad",
    "adam",
    "adamax",
    "asgd",
    "cg",
    "checkgrad",
    "cmaes",
    "de",
    "lbfgs",
    "lswolfe",
    "nag",
    "polyinterp",
    "rmsprop",
    "rprop",
    "sgd",
]
