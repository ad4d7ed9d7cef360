#!/bin/sh
# Run Keras's own tests, unmodified, with tensorbrook as its `tensorflow` back end.
#
#     tools/keras_tests.sh CHECKOUT                                      # the files that docs/keras.md counts
#     tools/keras_tests.sh CHECKOUT keras/src/ops/nn_test.py -k conv     # any arguments of pytest
#
# CHECKOUT is a clone of keras-team/keras at 3422977a5e38fb2f7709aaa9a08e47f0c43d0f60, outside this project.
# The tests also import JAX, PyTorch and others. The first run installs those in a folder of their own, $KERAS_DEPS,
# which is only ever on this command's path. $PYTHON has tensorbrook and its `test` extra, and no TensorFlow.
# ops/numpy_test.py takes more than 4 GB of memory in one process.
set -eu

python=$(realpath -s "${PYTHON:-$(dirname "$0")/../.venv/bin/python}")
checkout=$(realpath "${1:?Usage: $0 CHECKOUT [PYTEST ARGUMENTS]}")
deps=$(realpath "${KERAS_DEPS:-$checkout-deps}")
shift

if [ ! -d "$deps" ]; then
    # The folder hides the environment's packages, so those that both have keep the environment's versions.
    "$python" -m pip freeze --exclude-editable | grep == >"$deps.pins"
    "$python" -m pip install --target "$deps" --constraint "$deps.pins" jax torch pandas grain array_record
    rm "$deps.pins"
fi

cd "$checkout"
if [ $# -eq 0 ]; then
    for name in \
        ops/core ops/numpy ops/nn ops/math ops/linalg ops/image random/random backend/common/variables \
        layers/layer layers/core/dense layers/core/embedding layers/core/einsum_dense layers/convolutional/conv \
        layers/pooling/max_pooling layers/normalization/batch_normalization layers/normalization/layer_normalization \
        layers/regularization/dropout layers/rnn/lstm layers/rnn/gru layers/attention/multi_head_attention \
        layers/preprocessing/string_lookup layers/preprocessing/text_vectorization \
        models/functional models/sequential optimizers/optimizer optimizers/adam optimizers/sgd losses/losses \
        metrics/confusion_metrics metrics/accuracy_metrics trainers/trainer trainers/data_adapters/tf_dataset_adapter \
        saving/saving_lib export/saved_model; do
        set -- "$@" "keras/src/${name}_test.py"
    done
fi

KERAS_BACKEND=tensorflow KERAS_HOME="$deps/keras-home" PYTHONPATH="$deps" \
    exec "$python" -m tensorbrook run -m pytest -p no:cacheprovider -p no:hypothesispytest -o addopts= "$@"
