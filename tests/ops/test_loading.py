"""Op families load when they are first needed."""

import subprocess
import sys

PROGRAM = """
import pathlib, sys
import tensorbrook as tf
from tensorbrook import ops
from tensorbrook.core.late import REGISTRY

tf.reduce_sum(tf.ones([2]) + 1)
assert ops._load_all.cache_info().misses == 0, "something looks up an op whose family it has not imported"
assert "NoSuchOp" not in REGISTRY
families = {path.stem for path in pathlib.Path(ops.__file__).parent.glob("[a-z]*.py")}
assert all(f"{ops.__name__}.{family}" in sys.modules for family in families)
"""


def test_a_miss_loads_every_family_and_the_import_does_not():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
