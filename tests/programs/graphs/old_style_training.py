"""A TensorFlow 1 script: a default graph, shared variables, three optimisers, dropout, and loops in a session."""
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
tf.set_random_seed(3)
rng = np.random.default_rng(0)
images, classes = rng.normal(size=(16, 6, 6, 1)).astype("f"), rng.integers(0, 3, 16)


def show(label, value):
    print(label, np.asarray(value, float).round(5).tolist())


def network(x, keep):
    with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
        kernel = tf.get_variable("kernel", [3, 3, 1, 2], initializer=tf.truncated_normal_initializer(0, 0.3, seed=1))
        weights = tf.get_variable("weights", [18, 3], initializer=tf.random_normal_initializer(0, 0.3, seed=2))
        bias = tf.get_variable("bias", initializer=tf.constant(0.1, shape=[3]))
        maps = tf.nn.relu(tf.nn.conv2d(x, filter=kernel, strides=[1, 1, 1, 1], padding="SAME"))
        pooled = tf.nn.max_pool(maps, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")
        return tf.nn.xw_plus_b(tf.nn.dropout(tf.reshape(pooled, [-1, 18]), keep, seed=4), weights, bias)


x, labels = tf.placeholder(tf.float32, [None, 6, 6, 1], "x"), tf.placeholder(tf.int64, [None], "labels")
keep = tf.placeholder_with_default(1.0, [])
logits = network(x, keep)
loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels=tf.one_hot(labels, 3), logits=logits))
accuracy = tf.reduce_mean(tf.to_float(tf.equal(tf.argmax(network(x, 1.0), 1), labels)))
print([v.name for v in tf.trainable_variables()])
train = tf.train
optimizers = [train.AdamOptimizer(0.05), train.MomentumOptimizer(0.1, 0.9), train.GradientDescentOptimizer(0.2)]
steps = [optimizer.minimize(loss) for optimizer in optimizers]
data = {x: images, labels: classes}
for step in steps:
    with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as session:
        tf.global_variables_initializer().run()
        for _ in range(6):
            step.run(data)
        show(step.name, [loss.eval(data), accuracy.eval(data)])
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    show("dropout", [session.run(loss, {**data, keep: 0.5}) for _ in range(3)])

tf.reset_default_graph()
table = tf.Variable(rng.normal(size=(5, 2)).astype("f"), name="table")
ids, count = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int32, [])
rows = tf.nn.embedding_lookup(table, ids)
_, power = tf.while_loop(lambda i, p: i < count, lambda i, p: (i + 1, p * rows), [0, tf.ones_like(rows)])
total = tf.reduce_sum(power, reduction_indices=[0, 1])
cost = tf.cond(total > 0, lambda: total * 2, lambda: -total)
[slope] = tf.gradients(cost, [table])
counter = tf.Variable(0, trainable=False)
with tf.control_dependencies([tf.assign_add(counter, 1), tf.debugging.assert_less(count, 5)]):
    checked = tf.identity(cost)
session = tf.InteractiveSession()
session.run(tf.global_variables_initializer())
for n in (1, 2, 3):
    show("cost", checked.eval({ids: [0, 3, 3], count: n}))
    show("slope", tf.convert_to_tensor(slope).eval({ids: [0, 3, 3], count: n}))
print("runs", counter.eval())
try:
    checked.eval({ids: [0], count: 7})
except tf.errors.InvalidArgumentError:
    print("refused")
show("rows", tf.where([True, False], [[1, 2], [3, 4]], [[5, 6], [7, 8]]).eval())
draws = tf.random_uniform([2], seed=5)
tf.set_random_seed(1)
show("draws", [draws.eval(), draws.eval(), tf.random_normal([2], seed=2).eval()])
for _ in range(2):
    with tf.name_scope("block"):
        print(tf.constant(1, name="c").name, tf.Variable(1.0).name)
session.close()
