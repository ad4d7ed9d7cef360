"""The `tf.test` namespace."""

from typing import TYPE_CHECKING

from tensorbrook.lib.gradient_checker import compute_gradient as compute_gradient

if TYPE_CHECKING:
    from tensorbrook.graphs.testing.benchmark import Benchmark as Benchmark
    from tensorbrook.graphs.testing.case import TestCase as TestCase
    from tensorbrook.graphs.testing.case import disable_with_predicate as disable_with_predicate
    from tensorbrook.graphs.testing.case import main as main
    from tensorbrook.lib.platform import gpu_device_name as gpu_device_name
    from tensorbrook.lib.platform import is_built_with_cuda as is_built_with_cuda
    from tensorbrook.lib.platform import is_built_with_gpu_support as is_built_with_gpu_support
    from tensorbrook.lib.platform import is_built_with_rocm as is_built_with_rocm
    from tensorbrook.lib.platform import is_built_with_xla as is_built_with_xla
    from tensorbrook.lib.platform import is_gpu_available as is_gpu_available
