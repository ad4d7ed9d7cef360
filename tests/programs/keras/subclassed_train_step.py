"""A subclassed LSTM forecaster with a custom layer, train_step, metric and callback."""
import numpy as np
import tensorflow as tf

import keras


def show(label, value):
    a = np.asarray(value)
    print(label, a.dtype, a.shape, (a.astype(float).round(6) if a.dtype.kind == "f" else a).tolist())


rng = np.random.default_rng(22)
waves = np.sin(rng.uniform(0, 6, (32, 1)) + 0.5 * np.arange(7)).astype("float32")
past, future = waves[:, :-1, None], waves[:, -1:]


class Gate(keras.layers.Layer):
    def build(self, input_shape):
        self.logit = self.add_weight(shape=(input_shape[-1],), initializer="zeros", name="logit")

    def call(self, x):
        self.add_loss(0.01 * tf.reduce_mean(tf.square(x)))
        return x * tf.sigmoid(self.logit)


class Forecaster(keras.Model):
    def __init__(self):
        super().__init__()
        self.lstm, self.gate, self.head = keras.layers.LSTM(5), Gate(), keras.layers.Dense(1)
        self.loss_mean, self.error = keras.metrics.Mean(name="loss"), keras.metrics.RootMeanSquaredError(name="rmse")

    def call(self, x):
        return self.head(self.gate(self.lstm(x)))

    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            prediction = self(x, training=True)
            loss = tf.reduce_mean(tf.square(prediction - y)) + tf.add_n(self.losses)
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.trainable_variables), self.trainable_variables))
        self.loss_mean.update_state(loss)
        self.error.update_state(y, prediction)
        return {"loss": self.loss_mean.result(), "rmse": self.error.result()}


class StopAtThree(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        print("epoch", epoch, {key: round(float(value), 6) for key, value in sorted(logs.items())})
        self.model.stop_training = epoch == 3


model = Forecaster()
model(past[:1])
model.set_weights([rng.normal(0, 0.4, w.shape) for w in model.get_weights()[:6]] + model.get_weights()[6:])
print("weights", [(w.name, tuple(w.shape)) for w in model.trainable_weights])
schedule = keras.optimizers.schedules.ExponentialDecay(0.03, decay_steps=4, decay_rate=0.5)
model.compile(optimizer=keras.optimizers.AdamW(schedule, weight_decay=0.01, global_clipnorm=1.0))
history = model.fit(past, future, batch_size=8, epochs=10, shuffle=False, callbacks=[StopAtThree()], verbose=0)
print("epochs", history.epoch, "iterations", int(model.optimizer.iterations.numpy()))
show("rate", model.optimizer.learning_rate)
show("forecast", model.predict(past[:3], verbose=0))

model.save_weights("forecaster.weights.h5")
twin = Forecaster()
twin(past[:1])
twin.load_weights("forecaster.weights.h5")
show("twin", twin(past[:3]))
twin.lstm.trainable = False
print("trainable after freezing", len(twin.trainable_weights))
