"""Each case runs in a process of its own, since the alias can't be taken back."""

import subprocess
import sys
import textwrap


def output_of(source):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


def test_every_way_to_import_gives_the_same_modules():
    source = """
        import importlib.util
        import tensorbrook

        tensorbrook.install_as_tensorflow()
        spec = tensorbrook.nn.__spec__
        print(all(map(importlib.util.find_spec, ["tensorflow", "tensorflow.errors"])))

        import tensorflow
        import tensorflow.nn as nn
        import tensorflow.compat.v2 as v2
        import tensorflow.config.threading as threading
        from tensorflow import errors
        from tensorflow.math import exp

        print(tensorflow is tensorbrook, nn is tensorbrook.nn, nn.__spec__ is spec, errors is tensorbrook.errors)
        print(exp is tensorbrook.math.exp, v2.constant is tensorbrook.constant)
        print(threading is tensorbrook.config.threading)
    """
    assert output_of(source) == ["True"] * 8


def test_only_namespaces_can_be_imported():
    source = """
        import importlib, importlib.util
        import tensorbrook

        tensorbrook.install_as_tensorflow()
        for name in ["core", "core.nest", "api", "cli", "function", "constant", "absent", "nn.absent"]:
            try:
                importlib.import_module(f"tensorflow.{name}")
            except ModuleNotFoundError:
                print("refused")
        print(importlib.util.find_spec("tensorflow.absent"))
    """
    assert output_of(source) == ["refused"] * 8 + ["None"]


def test_nothing_happens_on_import_or_on_a_second_call():
    source = """
        import sys
        import tensorbrook

        print("tensorflow" in sys.modules)
        tensorbrook.install_as_tensorflow()
        before = sys.path + sys.meta_path
        tensorbrook.install_as_tensorflow()
        print(sys.path + sys.meta_path == before)
    """
    assert output_of(source) == ["False", "True"]


def test_another_tensorflow_is_not_replaced():
    source = """
        import sys, types
        import tensorbrook

        other = sys.modules["tensorflow"] = types.ModuleType("tensorflow")
        try:
            tensorbrook.install_as_tensorflow()
        except RuntimeError as error:
            print("already imported" in str(error), sys.modules["tensorflow"] is other)
    """
    assert output_of(source) == ["True", "True"]


def test_heavy_namespaces_load_on_first_use():
    source = """
        import sys
        import tensorbrook as tf

        print("tensorbrook.api.compat" in sys.modules, "compat" in dir(tf), "google.protobuf" in sys.modules)
        import tensorbrook.compat.v1 as v1

        tf.install_as_tensorflow()
        import tensorflow.compat.v1.linalg
        from tensorflow.compat import v1 as again
        from tensorflow.compat.v2 import *
        from builtins import print

        print(v1 is again is tf.compat.v2.compat.v1, constant is tf.constant, v1.__version__ == tf.version.VERSION)
    """
    assert output_of(source) == ["False", "True", "False", "True", "True", "True"]


def test_a_package_does_not_hide_the_namespace_of_its_name():
    source = """
        import types
        import tensorbrook as tf

        tf.compat = types.ModuleType("tensorbrook.compat")  # as importing such a package would
        print(tf.compat.__name__)
    """
    assert output_of(source) == ["tensorbrook.api.compat"]


def test_importing_loads_no_heavy_dependency():
    heavy = "fsspec", "google.protobuf", "llvmlite", "ml_dtypes", "PIL", "re2", "scipy"
    assert output_of(f"import sys, tensorbrook; print(*sys.modules.keys() & {heavy})") == []
