"""Pins each private interface of Keras and TensorFlow that `mvcnn_tf/internals.py` uses."""

import random
import threading
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from mvcnn_tf import internals
from mvcnn_tf.layers import DynamicKMaxPooling, WideConv2D


def test_a_branch_is_marked_to_stay_whole():
    @tf.function(autograph=False)
    def choose(x):
        plain, kept = (tf.cond(x > 0, lambda: x + 1, lambda: x) for _ in range(2))
        internals.keep_as_branch(kept)
        return plain, kept

    operations = choose.get_concrete_function(tf.TensorSpec([])).graph.get_operations()
    branches = [op for op in operations if op.type == "StatelessIf"]
    assert [op.get_attr("_lower_using_switch_merge") for op in branches] == [True, False]


@pytest.mark.parametrize("jit_compile", [False, True])
def test_tracing_for_xla_is_noticed(jit_compile):
    traced = tf.function(internals.is_tracing_for_xla, jit_compile=jit_compile, autograph=False)
    assert traced().numpy() == jit_compile


def test_a_model_forgets_its_strategy():
    strategy = tf.distribute.OneDeviceStrategy("CPU:0")
    with strategy.scope():
        model = keras.Sequential()
    assert model.distribute_strategy is strategy
    internals.forget_strategy(model)
    assert model.distribute_strategy is not strategy


def test_fit_marks_its_own_call_of_evaluate():
    model, x = keras.Sequential([keras.layers.Dense(1)]), np.ones((2, 1))
    model.compile("sgd", "mse", run_eagerly=True)
    with mock.patch.object(keras.Sequential, "evaluate", return_value={}) as evaluate:
        model.fit(x, x, validation_data=(x, x), verbose=0)
    assert evaluate.call_args.kwargs[internals.VALIDATION_KEYWORD]


def test_an_optimizer_finds_a_variable_by_its_tensorflow_form():
    optimizer, variables = keras.optimizers.SGD(), [keras.Variable(0.0) for _ in range(2)]
    optimizer.build(variables)
    assert internals.variable_position(optimizer, variables[1].value) == 1


def test_a_layer_is_loaded_from_its_place_in_a_weights_file(tmp_path):
    layer = keras.layers.Dense(3)
    layer.build((None, 2))

    class Reader(keras.Model):
        def load_own_variables(self, store):
            internals.load_layers({"layers/dense": layer}, store)

    stored, outer = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)]), keras.Model()
    outer.inner, outer.built = stored, True
    outer.save_weights(tmp_path / "a.weights.h5")
    reader = keras.Model()
    reader.inner, reader.built = Reader(), True
    reader.load_weights(tmp_path / "a.weights.h5")
    assert_array_equal(layer.kernel, stored.layers[0].kernel)


def test_pooling_learns_where_each_filter_sizes_maps_end():
    convolution = WideConv2D(1, (1, 3), use_bias=False, kernel_initializer="ones")
    maps = keras.layers.Identity()(convolution(-tf.ones([1, 2, 1])))
    assert maps[0, :, 0].numpy().tolist() == [-1, -1, 0, 0]  # whose zeros must not win
    assert DynamicKMaxPooling(1)(maps).numpy().ravel().tolist() == [-1, -1]


def test_default_seeds_come_from_the_seed_in_this_thread_alone():
    def drawn():
        return keras.initializers.RandomNormal().seed

    random.seed(1)
    expected, state, others = drawn(), random.getstate(), []
    with internals.default_seeds_from(1):
        assert drawn() == expected
        assert random.getstate() == state
        thread = threading.Thread(target=lambda: others.append(drawn()))
        thread.start()
        thread.join()
    random.setstate(state)
    assert others == [drawn()]


def test_only_marked_tables_are_updated_by_row():
    marked, plain = (keras.Variable(np.ones((2, 1), np.float32)) for _ in range(2))
    internals.update_by_row([marked])
    gradient = tf.IndexedSlices(tf.ones([1, 1]), tf.constant([0]), tf.constant([2, 1]))
    keras.optimizers.SGD(0.5, weight_decay=1.0).apply([gradient, gradient], [marked, plain])
    assert_array_equal(marked.numpy(), [[0], [1]])
    assert_array_equal(plain.numpy(), [[0], [0.5]])


def test_names_start_again_in_a_block_and_carry_on_after_it():
    before = [keras.layers.Dense(1).name for _ in range(2)][1]
    with internals.names_from_the_start():
        assert [keras.layers.Dense(1).name for _ in range(2)] == ["dense", "dense_1"]
    assert keras.layers.Dense(1).name == f"dense_{int(before.split('_')[1]) + 1}"
