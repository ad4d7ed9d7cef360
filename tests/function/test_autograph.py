"""Each function gives the same results traced, with tensors in its conditions, as Python gives for plain numbers."""

import contextlib
import functools
import itertools
import runpy

import numpy as np
import pytest

import tensorbrook as tf

CASES = []
TOTAL = 0


def case(function):
    CASES.append(function)
    return function


@case
def elif_chain(a, b):
    if a > 3:
        c = a
    elif b > 3 and not a:
        c = -b
    else:
        scratch = a * b
        c = scratch + 1
    return c


@case
def early_returns(a, b):
    if a > 3:
        if b > 3:
            return a, 1
        a += 10
    c = a * 2
    if c > 20:
        return c, 2
    return b, 3


@case
def operators(a, b):
    return (a if 0 < a < b <= 5 else -1), (a or b), (a and b), int(not a), max(a, b, 2), min([a, b])


@case
def break_continue_and_else(a, b):
    total = 0
    for i in range(a):
        if i % 2:
            continue
        for j in range(b):
            if j > i:
                break
            total += j + 1
        else:
            total += 100
            if total > 150:
                break
        total += 1000
    else:
        total = -total
    return total


@case
def return_from_nested_loops(a, b):
    for i in range(a):
        j = b
        while j > 0:
            if i * j == 6:
                return {"i": i, "j": j}
            j -= 1
    return {"i": -1, "j": b}


@case
def endless_while(a, b):
    steps = 0
    while True:
        steps += 1
        a += 2
        if a > b * 3:
            break
    return a, steps


@case
def endless_while_left_by_return(a, b):
    while True:
        a += 2
        if a > b * 3:
            return a


@case
def walrus(a, b):
    steps = 0
    while (gap := b * 2 - a) > 0:
        a += gap // 2 + 1
        steps += 1
    if (c := a + b) > 4:
        c -= 1
    return steps, c


@case
def counting_down(a, b):
    total = 0
    for i in range(a, b, -2):
        total = total * 10 + i
    for i in range(a, 9, b + 1):
        total += i
    return total


@case
def first_defined_in_a_loop(a, b):
    best = None
    for i in range(a + 1):
        last = -(i - b) * (i - b) - 1
        best = last if best is None else max(best, last)
    return last, best, i


@case
def continue_in_a_python_loop(a, b):
    for i in (1, 2, 3):
        if a > i:
            continue
        b += i
    return b


@case
def attributes_and_items(a, b):
    box, table = Box(), {"k": 0, "rows": [a, b], "name": Box}
    for i in range(a):
        box.value += i
        if i > b:
            table["k"] += 1
            table["rows"][-1] *= 2
    return box.value, table["k"], table["rows"]


@case
def closures(a, b):
    count = 0

    def bump(by, least=lambda: 1):
        nonlocal count
        if by > least():
            count += by

    read = lambda: b  # noqa: E731
    for i in range(a):
        bump(i)
    if a > 2:
        b += 1
    return count, read()


@case
def global_variable(a, b):
    global TOTAL  # noqa: PLW0603
    TOTAL = 0
    for _ in range(a):
        TOTAL += b
    result, TOTAL = TOTAL, 0
    return result


@case
def with_and_finally(a, b):
    for i in range(a):
        try:
            with contextlib.nullcontext():
                if i == b:
                    break
                b += 0
        finally:
            a += 10
    return a


@case
def exception_groups_and_matching(a, b):
    try:
        raise ExceptionGroup("several", [KeyError()])
    except* KeyError:
        if a > b:
            a = b
    match {"kind": "pair", "items": (a, b)}:
        case {"kind": "pair", "items": (x, y), **rest} if not rest:
            if x < y:
                return y - x
        case _:
            return -1
    return len(f"{'ab':>{4}}")


@case
def comprehensions_and_generators(a, b):
    def doubled(items):
        for item in items:
            yield clipped(item) * 2

    return [x if x > 1 else -x for x in doubled((a, b))], sum(clipped(x) for x in (a, b))


@case
def methods(a, b):
    return Child()(a), Child().step(b), Child.static(a), functools.partial(clipped, top=1)(b), decorated(a)


@case
def returns_in_both_branches_of_a_loop(a, b):
    for i in range(a):
        if i < b:
            continue
        return i
    return -1


def clipped(x, top=3):
    if x > top:
        return top
    return x


def logged(function):
    @functools.wraps(function)
    def wrapper(x):
        return function(x) + 1

    return wrapper


@logged
def decorated(x):
    return x if x % 2 == 0 else 0


class Box:
    def __init__(self):
        self.value = 0

    def step(self, x):
        while x < 4:
            x += 3
        return x


class Child(Box):
    __limit = 2

    def __call__(self, x):
        __own = self.__seen = 0
        if x > self.__limit:
            __own = self.__seen = x
        return __own + self.__seen

    def step(self, x):
        return super().step(x) if x > 0 else -1

    @staticmethod
    def static(x):
        return 1 if x else 2


def plain(result):
    return tf.nest.map_structure(lambda x: np.asarray(x).tolist(), result)


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_agrees_with_python(function):
    traced, converted = tf.function(function), tf.autograph.to_graph(function)
    for a, b in itertools.product([0, 1, 3, 4, 7], [0, 2, 3, 5]):
        expected = function(a, b)
        assert converted(a, b) == expected
        assert plain(traced(tf.constant(a), tf.constant(b))) == expected, (a, b)
    assert traced.experimental_get_tracing_count() == 1


def op_names(function, *args):
    return [node.op.name for node in tf.function(function).get_concrete_function(*args).subroutine.graph.nodes]


def test_a_loop_over_a_range_makes_no_range():
    def total(n):
        result = 0
        for i in tf.range(n):
            result += i
        return result

    names = op_names(total, tf.constant(3))
    assert "StatelessWhile" in names and "Range" not in names


def test_rows_enumerate_and_zip():
    @tf.function(input_signature=[tf.TensorSpec([None, 2]), tf.TensorSpec([None])])
    def weighted(rows, weights):
        total = tf.zeros(2)
        for i, (row, weight) in enumerate(zip(rows, weights, strict=False), 1):
            total += row * weight * float(i)
        return total, len(rows)

    rows, weights = tf.constant([[1.0, 2], [3, 4], [5, 6]]), tf.constant([1.0, 10])
    with tf.GradientTape() as tape:
        tape.watch(rows)
        total, count = weighted(rows, weights)
    assert plain((total, count)) == ([61, 82], 3)
    assert plain(tape.gradient(total, rows)) == [[1, 1], [20, 20], [0, 0]]


def test_any_object_with_steps_can_be_looped_over():
    class Powers:
        start = (1,)

        def __tf_steps__(self):
            return self

        def has_next(self, position):
            return position[0] < 100

        def next(self, position):
            return {"power": position[0]}, (position[0] * 3,)

    @tf.function
    def total(limit):
        result = 0
        for i, item in enumerate(Powers()):
            if i >= limit:
                break
            result += item["power"]
        return result

    assert [int(total(tf.constant(limit, tf.int64))) for limit in (0, 3, 50)] == [0, 13, 121]


def test_loop_options():
    @tf.function
    def grow(x):
        while tf.size(x) < 100:
            tf.autograph.experimental.set_loop_options(
                maximum_iterations=3, shape_invariants=[(x, tf.TensorShape([None]))]
            )
            x = tf.concat([x, x], 0)
        return x

    assert grow(tf.ones(1)).shape == (8,)


def test_the_effects_of_a_loops_test_happen_once_each_time():
    calls = tf.Variable(0)

    @tf.function
    def run():
        steps = 0
        while calls.assign_add(1) < 4:
            steps += 1
        return steps

    assert (int(run()), int(calls)) == (3, 4)


def test_a_tensor_array_can_be_returned_early():
    @tf.function
    def prefix(xs):
        kept = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for x in xs:
            if x < 0:
                return kept.stack()
            kept = kept.write(kept.size(), x)
        return kept.stack()

    assert plain(prefix(tf.constant([1.0, 2, -1, 3]))) == [1, 2]


def test_functions_given_to_map_fn_are_converted():
    assert plain(tf.function(lambda xs: tf.map_fn(clipped, xs))(tf.constant([1, 5]))) == [1, 3]


def test_sorted():
    order = tf.function(lambda xs: (sorted(xs), sorted(xs, key=lambda x: x % 10, reverse=True)))
    assert plain(order(tf.constant([12, 3, 2, 21]))) == ([2, 3, 12, 21], [3, 12, 2, 21])


def test_an_exception_caught_outside_a_branch_leaves_its_graph():
    @tf.function
    def recover(x):
        try:
            if x > 0:
                x += 100
                raise KeyError
        except KeyError:
            x += 1
        return x

    assert int(recover(tf.constant(1))) == 2
    assert tf.executing_eagerly()


def test_a_function_with_no_source_is_traced_as_it_is():
    scope = {"tf": tf}
    exec("def double(x, flag):\n    return x * 2 if flag else x", scope)
    assert int(tf.function(scope["double"])(tf.constant(2), True)) == 4
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError):
        tf.function(scope["double"])(tf.constant(2), tf.constant(True))


def test_editing_a_file_does_not_change_what_runs(tmp_path):
    source = "import tensorbrook as tf\ndef plain(x):\n    return x + 1 if x > 0 else x\n"
    for name, ending in (("decorated.py", "early = tf.function(plain)"), ("bare.py", "")):
        (tmp_path / name).write_text(source + ending)
    early, plain = runpy.run_path(f"{tmp_path}/decorated.py")["early"], runpy.run_path(f"{tmp_path}/bare.py")["plain"]
    for path in tmp_path.glob("*.py"):
        path.write_text(source.replace("+ 1", "+ 2"))
    assert (int(early(tf.constant(1))), int(tf.function(plain)(1))) == (2, 2)


def test_do_not_convert():
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError):
        tf.function(tf.autograph.experimental.do_not_convert(clipped))(tf.constant(1))


def test_to_code_is_python():
    code = tf.autograph.to_code(clipped)
    assert "ag__.if_(" in code
    compile(code, "converted", "exec")
