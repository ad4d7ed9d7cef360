"""Functions as GraphDefs, and back: wrapped, pruned, called from functions and differentiated."""
import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


def show(label, value):
    print(label, np.asarray(value, float).round(5).tolist())


@tf.function
def collatz(n, x):
    steps = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[2])
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        x = tf.tanh(x) + 0.1 * tf.cast(n, tf.float32)
        steps = steps.write(steps.size(), x)
    return tf.identity(tf.reduce_sum(steps.stack(), 0), name="total")


concrete = collatz.get_concrete_function(tf.TensorSpec([], tf.int32, "n"), tf.TensorSpec([2], tf.float32, "x"))
stored = concrete.graph.as_graph_def().SerializeToString()
definition = v1.GraphDef()
definition.ParseFromString(stored)
print([node.name for node in definition.node if node.op == "Placeholder"], [x.name for x in concrete.inputs])
wrapped = v1.wrap_function(lambda: tf.import_graph_def(definition, name=""), [])
pruned = wrapped.prune(["n:0", "x:0"], wrapped.graph.as_graph_element("total:0"))
x = tf.constant([0.5, -0.5])
show("pruned", pruned(tf.constant(6), x))
show("original", collatz(tf.constant(6), x))


@tf.function
def imported(x):
    mapped = {"n:0": tf.constant(3), "x:0": x}
    return tf.graph_util.import_graph_def(definition, mapped, ["total:0"])[0]


show("in a function", imported(x))


def counter(x, scale):
    total = tf.Variable(5.0, name="total")
    return {"total": total.assign_add(x * scale), "square": x * x}


add, subtract = (v1.wrap_function(counter, [tf.TensorSpec([], tf.float32), sign]) for sign in (1.0, -1.0))
show("counters", [f(tf.constant(1.0))["total"] for f in (add, add, subtract, subtract)])
y = tf.constant(3.0)
with tf.GradientTape() as tape:
    tape.watch(y)
    square = add(y)["square"]
show("through a wrapped function", tape.gradient(square, y))


@tf.function
def slopes(a):
    b = 2 * a
    c = a * b
    print("inside", c.op.type, [x.dtype.name for x in c.op.inputs], c.graph is v1.get_default_graph())
    return tf.gradients(c, [a, b]) + tf.gradients(c, [a], stop_gradients=[b]) + tf.gradients(tf.gradients(c, a), a)


show("gradients", slopes(y))

with tf.Graph().as_default() as graph:
    a = tf.constant([[1.0, 2.0]], name="a")
    product = tf.matmul(a, a, transpose_b=True, name="product")
    chosen = tf.cond(product[0, 0] > 1, lambda: a * a, lambda: a)
    called = tf.function(lambda x: tf.sin(x) * 3)(a)
    print(product.op.get_attr("transpose_b"), product.op.get_attr("T"), a.consumers()[0].name, end=" ")
    print(product.op.node_def.input)
    with v1.Session() as session:
        show("of a constant", session.run(tf.gradients(chosen, a)))
        show("called", session.run(called))

top = tf.raw_ops.TopKV2(input=[1.0, 3.0, 2.0], k=2)
print(top.values.numpy(), top.indices.numpy(), tf.raw_ops.Squeeze(input=[[1]], axis=[0]).shape)
show("Range", tf.raw_ops.Range(start=tf.constant(0.0), limit=1.0, delta=0.25))
show("Einsum", tf.raw_ops.Einsum(inputs=[x, x], equation="i,j->ij"))
show("RandomUniform", [tf.raw_ops.RandomUniform(shape=[2], dtype=tf.float32, seed=1, seed2=2) for _ in range(2)])
images = tf.reshape(tf.range(8.0), [2, 1, 2, 2])
norm = tf.raw_ops.FusedBatchNormV3(x=images, scale=x, offset=x, mean=x, variance=x * x, exponential_avg_factor=0.5)
show("FusedBatchNormV3", [*tf.reshape(norm.y, [4, 2]), norm.batch_mean, norm.batch_variance])
