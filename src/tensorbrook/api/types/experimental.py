"""`tf.types.experimental`: the classes of functions, for annotations and `isinstance`."""

from tensorbrook.function.arguments import TraceType as TraceType
from tensorbrook.function.concrete import ConcreteFunction as ConcreteFunction
from tensorbrook.function.function import Function

GenericFunction = PolymorphicFunction = Function
