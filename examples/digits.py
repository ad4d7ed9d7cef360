"""Train a small convolutional network, and draw its loss curve and some of its predictions.

It learns scikit-learn's handwritten digits, or the images in a folder of IDX files such as Fashion-MNIST's.
"""

import argparse
import math
import sys
import time
from pathlib import Path

import numpy as np
from idx import IdxError, read_folder
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import tqdm

import tensorbrook as tf

BATCH = 64
LEARNING_RATE = 3e-3
LEAST_EPOCHS, LEAST_STEPS = 2, 800
PICTURE_GRID = (4, 6)


class Layer(tf.Module):
    """A kernel, scaled for ReLU, and a bias."""

    def __init__(self, rng, *shape):
        super().__init__()
        self.kernel = tf.Variable(rng.normal(0, math.sqrt(2 / math.prod(shape[:-1])), shape).astype(np.float32))
        self.bias = tf.Variable(tf.zeros([shape[-1]]))


class Dense(Layer):
    def __call__(self, x):
        return tf.matmul(x, self.kernel) + self.bias


class ConvBlock(Layer):
    def __call__(self, x):
        x = tf.nn.relu(tf.nn.conv2d(x, self.kernel, strides=1, padding="SAME") + self.bias)
        return tf.nn.max_pool2d(x, ksize=2, strides=2, padding="SAME")


class ConvNet(tf.Module):
    def __init__(self, rng, rows, columns, classes):
        super().__init__()
        self.features = math.ceil(rows / 4) * math.ceil(columns / 4) * 32
        self.blocks = [ConvBlock(rng, 3, 3, 1, 16), ConvBlock(rng, 3, 3, 16, 32)]
        self.hidden = Dense(rng, self.features, 128)
        self.head = Dense(rng, 128, classes)

    def __call__(self, x):
        for block in self.blocks:
            x = block(x)
        return self.head(tf.nn.relu(self.hidden(tf.reshape(x, [-1, self.features]))))


class Adam(tf.Module):
    """Adam, with a learning rate that falls in a straight line to nothing over `steps`."""

    def __init__(self, weights, steps):
        super().__init__()
        self.steps = steps
        self.count = tf.Variable(0.0, trainable=False)
        self.means = [tf.Variable(tf.zeros_like(weight), trainable=False) for weight in weights]
        self.squares = [tf.Variable(tf.zeros_like(weight), trainable=False) for weight in weights]

    def apply(self, gradients, weights):
        t = self.count.assign_add(1.0)
        rate = LEARNING_RATE * (1.0 - (t - 1.0) / self.steps) * tf.sqrt(1.0 - 0.999**t) / (1.0 - 0.9**t)
        for weight, gradient, mean, square in zip(weights, gradients, self.means, self.squares, strict=True):
            mean.assign(0.9 * mean + 0.1 * gradient)
            square.assign(0.999 * square + 0.001 * tf.square(gradient))
            weight.assign_sub(rate * mean / (tf.sqrt(square) + 1e-7))


def train(model, images, labels, epochs, rng):
    """Fit the model. Return the loss of each step, and the `tf.function` that took the steps."""
    batch = min(BATCH, len(images))
    batches = len(images) // batch
    epochs = epochs or max(LEAST_EPOCHS, math.ceil(LEAST_STEPS / batches))
    weights = model.trainable_variables
    optimizer = Adam(weights, epochs * batches)

    @tf.function
    def train_step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=model(x)))
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    losses = []
    with tqdm(total=epochs * batches, desc="Training", unit="step") as progress:
        for epoch in range(1, epochs + 1):
            for chosen in rng.permutation(len(images))[: batches * batch].reshape(batches, batch):
                losses.append(float(train_step(tf.constant(images[chosen]), tf.constant(labels[chosen]))))
                progress.set_postfix_str(f"epoch {epoch}/{epochs}, loss {losses[-1]:.4f}", refresh=False)
                progress.update()
    return losses, train_step


def predict(model, images, batch=500):
    """Return the index of the likeliest class of each image."""
    classify = tf.function(lambda x: tf.argmax(model(x), axis=1))
    parts = [classify(tf.constant(images[start : start + batch])) for start in range(0, len(images), batch)]
    return np.concatenate([part.numpy() for part in parts])


def draw(path, losses, images, labels, predictions):
    """Save the loss curve beside some held-out images, of which up to one row are mistakes."""
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    left, right = figure.subfigures(1, 2)
    axes = left.subplots()
    window = max(1, len(losses) // 50)
    smooth = np.convolve(losses, np.full(window, 1 / window), mode="valid")
    axes.plot(np.arange(len(losses)) + 1, losses, alpha=0.25, color="C0", label="each step")
    axes.plot(np.arange(len(smooth)) + (window + 1) / 2, smooth, color="C0", label=f"mean of {window}")
    axes.set(xlabel="step", ylabel="cross-entropy", yscale="log")
    axes.legend()
    left.suptitle("Training loss")

    correct = predictions == labels
    cells = right.subplots(*PICTURE_GRID).ravel()
    mistakes = np.flatnonzero(~correct)[: PICTURE_GRID[1]]
    shown = [*np.flatnonzero(correct)[: len(cells) - len(mistakes)], *mistakes]
    for cell in cells:
        cell.set_axis_off()
    for cell, index in zip(cells, shown, strict=False):
        cell.imshow(images[index], cmap="gray_r")
        if correct[index]:
            cell.set_title(f"{predictions[index]}", fontsize=10)
        else:
            cell.set_title(f"{predictions[index]}, not {labels[index]}", fontsize=10, color="C3")
    right.suptitle(f"Held-out predictions: {correct.mean():.1%} right")
    figure.savefig(path, dpi=120)


def load(folder):
    """Return `(images, labels)` for training, and the same held out."""
    if folder is not None:
        return read_folder(folder)
    digits = load_digits()
    split = train_test_split(digits.images, digits.target, test_size=0.25, random_state=0, stratify=digits.target)
    return split[0::2], split[1::2]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="holds train- and t10k- IDX files, plain or gzipped")
    parser.add_argument("--epochs", type=int, help="passes over the training set (default: more for a smaller set)")
    parser.add_argument("--picture", type=Path, default=Path("digits.png"), help="the PNG file to write (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="sets the first weights and the order of the images")
    args = parser.parse_args()
    if args.epochs is not None and args.epochs < 1:
        parser.error("--epochs must be at least 1")
    if args.seed < 0:
        parser.error("--seed must not be negative")
    if args.picture.suffix.lower() != ".png" or not args.picture.parent.is_dir():
        parser.error(f"--picture must name a .png file in a folder that exists, got {args.picture}")
    return args


def main():
    args = parse_arguments()
    try:
        (train_images, train_labels), (test_images, test_labels) = load(args.folder)
    except IdxError as error:
        sys.exit(f"error: {error}")
    classes, targets = np.unique(train_labels, return_inverse=True)
    count, rows, columns = train_images.shape
    print(f"{count} images of {rows}x{columns} in {len(classes)} classes, and {len(test_images)} held out")

    centre, spread = float(train_images.mean()), float(train_images.std()) or 1.0

    def standardise(images):
        return (images[..., np.newaxis].astype(np.float32) - centre) / spread

    rng = np.random.default_rng(args.seed)
    model = ConvNet(rng, rows, columns, len(classes))
    began = time.perf_counter()
    losses, train_step = train(model, standardise(train_images), targets, args.epochs, rng)
    print(f"Took {len(losses)} steps in {time.perf_counter() - began:.1f} s, compiling included\n")
    print(train_step.explain())

    predictions = classes[predict(model, standardise(test_images))]
    print(f"\nHeld-out accuracy: {np.mean(predictions == test_labels):.2%}")
    draw(args.picture, losses, test_images, test_labels, predictions)
    print(f"Saved the loss curve and some predictions to {args.picture}")


if __name__ == "__main__":
    main()
