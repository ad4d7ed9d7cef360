import io
import json
import re
import sys
import threading
from collections import defaultdict

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.lib.profiler import chrome, recording, session

profiler = tf.profiler.experimental
X = tf.constant(np.random.default_rng(0).normal(size=(64, 64)), tf.float32)
WEIGHTS = tf.Variable(X)


@tf.function
def step(x):
    hidden = tf.tanh(tf.matmul(x, WEIGHTS))
    WEIGHTS.scatter_nd_update([[1]], x[:1])
    return tf.sort(hidden)


def slices(logdir):
    (path,) = logdir.glob("plugins/profile/*/*.trace.json")
    found = [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]
    assert_nested(found)
    return found


def extent(event):
    """In nanoseconds, as Perfetto reads them."""
    start = int(event["ts"] * 1000)
    return start, start + int(event["dur"] * 1000)


def assert_nested(events):
    open_until = defaultdict(list)
    for event in events:
        (start, end), stack = extent(event), open_until[event["tid"]]
        while stack and stack[-1] <= start:
            stack.pop()
        assert 0 <= start <= end <= min(stack, default=end), event
        stack.append(end)


def named(events, category):
    return [event["name"] for event in events if event["cat"] == category]


def summary(top=None):
    profiler.print_summary(top, text := io.StringIO())
    return text.getvalue()


def rows():
    """The runs, kernel and source line of each row of the summary."""
    found = re.findall(r"% +(\d+) +[\d.]+  (.*)\n +test_profiler.py:\d+  (.*)", summary())
    return [(int(runs), kernel, source) for runs, kernel, source in found]


def test_the_summary_puts_each_kernel_down_to_its_line(tmp_path):
    with profiler.Profile(tmp_path):
        for _ in range(3):
            step(X)
    lines = {re.match(r"\w+", kernel)[0]: source for _, kernel, source in rows()}
    assert lines["MatMul"] == "hidden = tf.tanh(tf.matmul(x, WEIGHTS))"
    assert lines["ResourceScatterNdUpdate"] == "WEIGHTS.scatter_nd_update([[1]], x[:1])"
    assert "return tf.sort(hidden)" in lines.values()
    assert {runs for runs, _, _ in rows()} == {3}


def test_a_short_summary_still_adds_up(tmp_path):
    with profiler.Profile(tmp_path):
        step(X)
    first, rest, whole = (float(time) for time in re.findall(r"^ *([\d.]+) +[\d.]+%", summary(1), re.MULTILINE))
    assert first + rest == pytest.approx(whole, abs=0.002)
    with pytest.raises(ValueError, match="top must be at least 1"):
        summary(0)


def test_the_trace_has_compiling_calls_kernels_and_marks(tmp_path):
    @tf.function
    def square(x):
        return tf.matmul(x, x)

    with profiler.Profile(tmp_path), profiler.Trace('a "mark" é', step_num=1, _r=1) as mark:
        result = square(X)
        mark.set_metadata(shape=result.shape)
    np.testing.assert_array_equal(result, square(X))
    events = slices(tmp_path)
    assert (events[0]["name"], events[0]["args"]) == ('a "mark" é', {"step_num": "1", "_r": "1", "shape": "(64, 64)"})
    assert (named(events, "compiler"), named(events, "call")) == (["compiling square"], ["square"])
    assert {event["args"]["source"] for event in events if event["cat"] == "kernel"} == {"return tf.matmul(x, x)"}


def test_perfetto_reads_every_time_exactly():
    times = [*range(5000), *np.random.default_rng(0).integers(0, 10**14, 5000).tolist()]
    assert [int(chrome._microseconds(time) * 1000) for time in times] == times


def test_every_thread_has_a_track(tmp_path):
    threads = [threading.Thread(target=step, args=[X]) for _ in range(3)]
    with profiler.Profile(tmp_path):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert {event["tid"] for event in slices(tmp_path)} == {thread.native_id for thread in threads}


def test_level_one_leaves_kernels_out_of_the_trace_alone(tmp_path):
    step(X)
    with profiler.Profile(tmp_path, profiler.ProfilerOptions(host_tracer_level=1)):
        step(X)
    assert {event["cat"] for event in slices(tmp_path)} == {"call"}
    assert rows()


def test_python_calls(tmp_path):
    def train():
        with profiler.Trace("step"):
            tf.nn.softmax(step(X))

    with profiler.Profile(tmp_path, profiler.ProfilerOptions(3, python_tracer_level=1)):
        train()
    assert sys.getprofile() is None
    calls = named(slices(tmp_path), "python")
    assert (calls[0], calls[-1], len(calls)) == (train.__qualname__, "softmax", 3)


def test_another_python_profiler_is_left_alone(tmp_path):
    sys.setprofile(other := lambda *_: None)
    try:
        with pytest.raises(tf.errors.FailedPreconditionError, match="another profiler"):
            profiler.start(tmp_path, profiler.ProfilerOptions(python_tracer_level=1))
        assert sys.getprofile() is other
    finally:
        sys.setprofile(None)


def test_nothing_is_recorded_during_the_delay(tmp_path):
    with profiler.Profile(tmp_path, profiler.ProfilerOptions(delay_ms=10**8)):
        step(X)
    assert slices(tmp_path) == []
    assert summary().startswith("No tf.function ran")


def test_a_full_timeline_warns_and_keeps_the_totals(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MOST_SLICES", 20)
    with pytest.warns(UserWarning, match="events are not in it"), profiler.Profile(tmp_path):
        for _ in range(30):
            step(X)
    assert 0 < len(slices(tmp_path)) <= 20
    assert {runs for runs, _, _ in rows()} == {30}


def test_a_block_that_raises_is_saved(tmp_path):
    with pytest.raises(tf.errors.InvalidArgumentError), profiler.Profile(tmp_path):
        tf.function(tf.gather)(X, tf.constant(64))
    assert named(slices(tmp_path), "call")


def test_one_session_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(session._State, "latest", None)
    for call in (profiler.stop, summary):
        with pytest.raises(tf.errors.UnavailableError):
            call()
    profiler.start(tmp_path)
    with pytest.raises(tf.errors.AlreadyExistsError):
        profiler.start(tmp_path)
    profiler.stop(save=False)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_written_loses_no_totals(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(tf.errors.FailedPreconditionError, match="Cannot write a trace"), profiler.Profile(file):
        step(X)
    assert rows()


@pytest.mark.parametrize(
    ("logdir", "options", "error", "message"),
    [
        (None, None, tf.errors.InvalidArgumentError, "logdir must be"),
        ("logs", {"host_tracer_level": 2}, TypeError, "must be a ProfilerOptions"),
        ("logs", profiler.ProfilerOptions(host_tracer_level=7), NotImplementedError, "host_tracer_level=1 or 2 or 3"),
        ("logs", profiler.ProfilerOptions(delay_ms=-1), ValueError, "must not be negative"),
    ],
)
def test_bad_arguments(logdir, options, error, message):
    with pytest.raises(error, match=message):
        profiler.start(logdir, options)
