"""Random programs of nested conditions, loops and jumps give the same results in Python and as graphs."""

import linecache
import random

import pytest

import tensorbrook as tf

NAMES = "abc"


class Writer:
    def __init__(self, seed):
        self.pick, self.loops = random.Random(seed), 0

    def number(self, names):
        x, y = self.pick.choice(names), self.pick.choice(names)
        return self.pick.choice([f"({x} * 3 + {y} + 1) % 7", f"{x} + 1", f"{x} if {y} % 2 else 4", "2", x])

    def condition(self, names):
        x, y = self.pick.choice(names), self.pick.choice(names)
        return self.pick.choice([f"{x} % 3 == 0", f"{x} > {y}", f"1 < {x} <= 4", f"not {x} % 2 or {y} > 4", "flag"])

    def block(self, depth, names, in_loop):
        statements = [self.statement(depth, names, in_loop) for _ in range(self.pick.randint(1, 3))]
        if self.pick.random() < 0.35 and depth < 3:
            statements.append(
                [self.pick.choice([f"return {self.number(names)}", *["break", "continue"] * 2 * in_loop])]
            )
        return [f"    {line}" for lines in statements for line in lines]

    def statement(self, depth, names, in_loop):
        kind = self.pick.choice(["set", "set", "if", "if", "for", "while", "finally"]) if depth else "set"
        if kind == "set":
            return [f"{self.pick.choice(NAMES)} = {self.number(names)}"]
        if kind == "finally":
            return ["try:", *self.block(depth - 1, names, in_loop), "finally:", f"    a = {self.number(names)}"]
        self.loops += 1
        counter, limit = f"i{self.loops}", f"(x + {self.pick.choice(names)}) % 4"
        if kind == "if":
            lines = [f"if {self.condition(names)}:", *self.block(depth - 1, names, in_loop)]
        elif kind == "for":
            lines = [f"for {counter} in range({limit}):", *self.block(depth - 1, [*names, counter], True)]
        else:
            head = [f"{counter} = 0", f"while {counter} < 3 and ({self.condition(names)}):", f"    {counter} += 1"]
            lines = [*head, *self.block(depth - 1, [*names, counter], True)]
        return lines + (["else:", *self.block(depth - 1, names, in_loop)] if self.pick.random() < 0.4 else [])

    def program(self):
        body = self.block(3, [*NAMES, "x"], False)
        result = self.pick.choice(["a + 10 * b + 100 * c", "a", "b"])
        return ["def program(x, a, b, flag):", "    c = 1", *body, f"    return {result}"]


@pytest.mark.parametrize("seed", range(25))
def test_graph_agrees_with_python(seed, monkeypatch):
    lines, name, scope = [f"{line}\n" for line in Writer(seed).program()], f"<program {seed}>", {}
    monkeypatch.setitem(linecache.cache, name, (0, None, lines, name))
    exec(compile("".join(lines), name, "exec"), scope)
    program, pick, flag = scope["program"], random.Random(seed), seed % 2 == 0
    traced, converted = tf.function(program), tf.autograph.to_graph(program)
    for _ in range(12):
        numbers = [pick.randrange(7) for _ in range(3)]
        expected = program(*numbers, flag)
        assert converted(*numbers, flag) == expected, "".join(lines)
        assert int(traced(*map(tf.constant, numbers), flag)) == expected, "".join(lines)
