"""The `tf.autodiff` namespace."""

from tensorbrook.autodiff.accumulator import ForwardAccumulator as ForwardAccumulator
from tensorbrook.control.gradient_tape import GradientTape as GradientTape
