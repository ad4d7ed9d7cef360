"""`tf.test.TestCase`: each assertion passes what it should, and fails what it should."""

import collections
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from absl.testing import parameterized

import tensorbrook as tf

nan = float("nan")
Point = collections.namedtuple("Point", "x y")
c, case = tf.constant, tf.test.TestCase()
rows = tf.ragged.constant([[1.0, 2.0], [3.0]])

# The assertion, arguments that pass, and arguments that fail.
ASSERTIONS = [
    ("assertAllClose", (c([1.0, nan]), [1 + 1e-7, nan]), (c([1.0, 2.0]), [1.0, 2.001])),
    ("assertAllClose", (tf.Variable([1.0]), [1.05], 0.1), (c([1.0, 1.0]), 1.0)),
    ("assertAllClose", ({"a": c(1.0), "b": [c([2.0])]}, {"a": 1, "b": [[2]]}), ({"a": c(1.0)}, {"b": 1.0})),
    ("assertAllClose", (Point(c(1.0), c([2.0])), {"x": 1, "y": [2]}), (Point(c(1.0), 2), Point(1, 3))),
    ("assertAllClose", ([c([1.0]), c([2.0, 3.0])], [[1], [2, 3]]), ([c([1.0]), c([2.0, 3.0])], [[1], [2, 4]])),
    ("assertAllClose", (rows, [[1, 2], [3]]), (rows, [[1], [2, 3]])),
    ("assertAllClose", (c([1], tf.bfloat16), [1]), (c([np.inf]), [-np.inf])),
    ("assertAllCloseAccordingToType", (c([1], tf.float16), [1.0005]), (c([1.0]), [1.0005])),
    ("assertNotAllClose", (c([1.0]), [2.0]), (c([1.0]), [1.0])),
    ("assertAllEqual", (c([[1.0, nan]]), [[1, nan]]), (c([[1, 2]]), [1, 2])),
    ("assertAllEqual", (c(["é", "b"]), ["é", b"b"]), (c(["a"]), ["b"])),
    ("assertAllEqual", (tf.zeros([2, 3]).shape, [2, 3]), (tf.zeros([0, 3]), np.zeros([0, 2]))),
    ("assertAllEqual", (rows, [[1, 2], [3]]), (rows, [[1, 2], [4]])),
    ("assertNotAllEqual", (c([1, 2]), [1, 3]), (c([1, 2]), [1, 2])),
    ("assertDictEqual", ({"a": c([1, 2]), "b": 1}, {"a": [1, 2], "b": 1}), ({"a": c([1, 2])}, {"a": [1, 3]})),
    ("assertNear", (c(1.0), 1.05, 0.1), (c(1.0), 1.2, 0.1)),
    ("assertArrayNear", ([1.0, 2.0], [1.0, 2.05], 0.1), ([1.0, 2.0], [1.0, nan], 0.1)),
    ("assertNDArrayNear", (np.ones(4), np.zeros(4), 2.1), (np.ones(4), np.zeros(4), 1.9)),
    ("assertAllGreater", (c([2, 3]), 1), (c([1, 3]), 1)),
    ("assertAllGreaterEqual", (c([1, 3]), 1), (c([nan, 3]), 1)),
    ("assertAllLess", (c([0, -1]), 1), (c([0, 1]), 1)),
    ("assertAllLessEqual", (c([0, 1]), 1), (c([0, 2]), 1)),
    ("assertAllInRange", (c([0, 1]), 0, 1), (c([0, 1]), 0, 1, False, True)),
    ("assertAllInSet", (c([1, 3]), {1, 2, 3}), (c([1, 4]), {1, 2, 3})),
    ("assertDTypeEqual", (c([1]), np.int32), (c([1]), np.int64)),
    ("assertShapeEqual", (np.ones([2, 1]), tf.ones([2, 1])), (np.ones([2, 1]), tf.ones([2]))),
    ("assertLen", (c([1, 2]), 2), (c([1, 2]), 3)),
]


@pytest.mark.parametrize(("name", "right", "wrong"), ASSERTIONS, ids=[row[0] for row in ASSERTIONS])
def test_assertion_tells_right_from_wrong(name, right, wrong):
    getattr(case, name)(*right)
    with pytest.raises(AssertionError):
        getattr(case, name)(*wrong)


def test_failure_shows_where_and_what():
    with pytest.raises(AssertionError, match=r"(?s)1 of 2 elements.*\['w'\].*at \[1\]: a = 2.0, b = 3.*why"):
        case.assertAllClose({"w": c([1.0, 2.0])}, {"w": [1, 3]}, msg="why")


def test_error_must_match():
    with case.assertRaisesOpError("it is negative"):
        tf.debugging.assert_positive(-1, "it is negative")
    with pytest.raises(AssertionError), case.assertRaisesOpError("something else"):
        tf.debugging.assert_positive(-1, "it is negative")
    with case.assertRaisesIncompatibleShapesError():
        tf.ones([2]) + tf.ones([3])


class InUse(tf.test.TestCase, parameterized.TestCase):
    def tearDown(self):
        tf.random.set_seed(None)
        super().tearDown()

    @parameterized.parameters(1, 2)
    def test_starts_from_the_same_seed(self, _):
        first = tf.random.uniform([2])
        tf.random.set_seed(87654321)
        self.assertAllEqual(first, tf.random.uniform([2]))

    def test_evaluates_nests(self):
        sparse = tf.SparseTensor([[1]], [5], [3])
        found = self.evaluate({"dense": [tf.Variable(2), None], "sparse": sparse, "ragged": rows})
        self.assertEqual(found["dense"], [2, None])
        self.assertEqual(found["sparse"].values.tolist(), [5])
        self.assertEqual(found["ragged"].to_list(), [[1, 2], [3]])
        with self.cached_session() as session:
            self.assertEqual(session.run(c(1) + 1), 2)

    def test_keeps_one_session_for_a_graph(self):
        with tf.Graph().as_default():
            variable = tf.Variable(1.0)
            self.evaluate(tf.compat.v1.global_variables_initializer())
            self.evaluate(variable.assign_add(2.0))
            with self.cached_session():
                self.assertAllClose(variable * 2, 6.0)

    def test_has_a_folder(self):
        self.assertEqual(self.get_temp_dir(), self.get_temp_dir())
        self.assertTrue(Path(self.get_temp_dir()).is_dir())


def test_main_runs_a_file_and_fails_with_it(tmp_path):
    script = tmp_path / "a_test.py"
    script.write_text(
        "import tensorflow as tf\n"
        "class T(tf.test.TestCase):\n"
        "    def test_right(self): self.assertAllEqual(tf.range(2), [0, 1])\n"
        "    def test_wrong(self): self.assertAllEqual(tf.range(2), [0, 2])\n"
        "tf.test.main()\n"
    )
    run = subprocess.run(
        [sys.executable, "-m", "tensorbrook", "run", script], capture_output=True, text=True, check=False
    )
    assert (run.returncode, run.stderr.splitlines()[-1]) == (1, "FAILED (failures=1, skipped=1)")


def test_benchmark_reports_under_the_methods_name(capsys):
    class Speed(tf.test.Benchmark):
        def benchmark_sum(self):
            self.report_benchmark(iters=3, wall_time=0.5, extras={"size": 7})

    Speed().benchmark_sum()
    assert capsys.readouterr().out == "Speed.benchmark_sum  iters: 3, wall_time: 0.5, size: 7\n"
