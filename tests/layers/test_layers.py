import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mvcnn_tf.layers import (
    DynamicKMaxPooling,
    Folding,
    MultichannelEmbedding,
    RowBias,
    SentenceLengths,
    WideConv2D,
)
from mvcnn_tf.layers.masks import Mask, with_mask
from tests import equations

LENGTHS = st.lists(st.integers(0, 14), min_size=1, max_size=4)
SEEDS = st.integers(0, 10_000)


def padded_batch(lengths, features, random, whole_numbers=False):
    """Padding holds a value that would win any comparison."""
    shape = (len(lengths), max(lengths) + 2, *features)
    x = random.integers(-3, 2, shape) if whole_numbers else random.normal(size=shape)
    mask = np.arange(shape[1]) < np.array(lengths)[:, None]
    x[~mask] = 99
    return x.astype(np.float32), mask


def assert_matches(call, equation, x, lengths, random):
    """Values, zeros past each sentence's outputs, and the gradient along a random direction."""
    inputs = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = call(inputs)
    upstream = random.normal(size=outputs.shape).astype(np.float32)
    gradient = tape.gradient(outputs, inputs, output_gradients=tf.constant(upstream)).numpy()
    for row, length in enumerate(lengths):
        sentence = x[row, :length].astype(np.float64)
        expected = equation(sentence)
        assert_allclose(outputs[row, : len(expected)], expected, atol=1e-5)
        assert not outputs.numpy()[row, len(expected) :].any()

        weights = upstream[row, : len(expected)]

        def loss(sentence, weights=weights):
            return (equation(sentence) * weights).sum()

        direction = random.normal(size=sentence.shape)
        slope = equations.slope(loss, sentence, direction)
        assert (gradient[row, :length] * direction).sum() == pytest.approx(slope, abs=1e-3)
        assert not gradient[row, length:].any()


@given(LENGTHS, st.integers(1, 10), st.integers(1, 3), st.integers(0, 2), SEEDS)
def test_pooling_values_and_gradients(lengths, k_top, layer, above, seed):
    random = np.random.default_rng(seed)
    x, mask = padded_batch(lengths, (3,), random)
    pooling = DynamicKMaxPooling(k_top, layer, layer + above)

    def equation(sentence):
        k = equations.dynamic_k(k_top, layer, layer + above, len(sentence))
        return equations.k_max_columns(sentence, k)

    assert_matches(lambda x: pooling(x, mask=mask), equation, x, lengths, random)


@given(LENGTHS, st.integers(1, 10), SEEDS)
def test_pooling_gives_ties_to_the_earlier_position(lengths, k, seed):
    x, mask = padded_batch(lengths, (4,), np.random.default_rng(seed), whole_numbers=True)
    pooled = DynamicKMaxPooling(k)(x, mask=mask)
    for row, length in enumerate(lengths):
        assert_array_equal(pooled[row], equations.k_max_columns(x[row, :length], k))


@given(st.integers(1, 90), st.integers(1, 6), st.booleans(), SEEDS)
@example(63, 4, False, 0)
@example(300, 4, True, 0)
@example(70, 80, False, 0)
@example(32, 1, True, 0)
def test_training_pools_many_features_to_the_same_values(longest, k_top, with_ties, seed):
    """So many take a sorting network, and in long sentences a selection."""
    random = np.random.default_rng(seed)
    lengths = [longest - 1, *random.integers(0, longest, 3)]
    x, mask = padded_batch(lengths, (200,), random, whole_numbers=with_ties)
    pooled = DynamicKMaxPooling(k_top, 1, 2)(x[:, :-1], mask=mask[:, :-1], training=True).numpy()
    for row, length in enumerate(lengths):
        k = equations.dynamic_k(k_top, 1, 2, length)
        assert_array_equal(pooled[row, :k], equations.k_max_columns(x[row, :length], k))
        assert not pooled[row, k:].any()


@pytest.mark.parametrize("jit_compile", [False, True])
def test_k_follows_the_given_sentence_lengths_and_the_mask_still_applies(jit_compile):
    x, mask = padded_batch([14, 5], (2,), np.random.default_rng(0))
    pooling = DynamicKMaxPooling(2, layer=1, total_layers=3)

    @tf.function(jit_compile=jit_compile, autograph=False)
    def pool(x, mask, lengths):
        pooled = pooling(with_mask(x, Mask(mask)), sentence_lengths=lengths)
        return pooled, SentenceLengths()(pooled)

    pooled, kept = pool(x, mask, np.array([9, 1]))
    assert kept.numpy().tolist() == [6, 2]
    assert_array_equal(pooled[0, :6], equations.k_max_columns(x[0, :14], 6))
    assert_array_equal(pooled[1, :2], equations.k_max_columns(x[1, :5], 2))


@given(LENGTHS, st.lists(st.integers(1, 6), min_size=1, max_size=3), SEEDS)
def test_wide_convolution_values_and_gradients(lengths, sizes, seed):
    random = np.random.default_rng(seed)
    x, mask = padded_batch(lengths, (3,), random)
    layer = WideConv2D(2, sizes, activation="tanh")
    layer.build(x.shape)
    layer.set_weights([random.normal(size=weight.shape) / 2 for weight in layer.weights])
    *kernels, bias = layer.get_weights()

    def equation(sentence):
        result = np.zeros((len(sentence) + max(sizes) - 1, len(sizes), 2))
        for n, kernel in enumerate(kernels):
            maps = np.tanh(equations.wide_conv(sentence, kernel) + bias[2 * n : 2 * n + 2])
            result[: len(maps), n] = maps
        return result.reshape(len(result), 2 * len(sizes))

    assert_matches(lambda x: layer(x, mask=mask), equation, x, lengths, random)


@given(LENGTHS, st.lists(st.integers(1, 6), min_size=1, max_size=3), SEEDS)
def test_convolving_the_distinct_words_equals_convolving_every_token(lengths, sizes, seed):
    random = np.random.default_rng(seed)
    _, mask = padded_batch(lengths, (), random)
    places = tf.constant(random.integers(0, 5, mask.shape) * mask, tf.int32)
    words = tf.constant(random.normal(size=(4, 3)), tf.float32)
    layer = WideConv2D(2, sizes, activation="tanh")
    layer.build((None, None, 3))

    def on_distinct(rows):
        return layer.call_on_distinct_words(rows, places, Mask(tf.constant(mask)))

    def on_every(rows):
        return layer(tf.gather(rows, places), mask=mask)

    def results(convolve):
        with tf.GradientTape() as tape:
            tape.watch(words)
            outputs = convolve(tf.pad(words, [[1, 0], [0, 0]]))
            loss = tf.reduce_sum(outputs**2)
        return outputs, *tape.gradient(loss, [words, *(weight.value for weight in layer.weights)])

    for distinct, every in zip(results(on_distinct), results(on_every), strict=True):
        assert_allclose(tf.convert_to_tensor(distinct), tf.convert_to_tensor(every), atol=1e-4)


@given(LENGTHS, st.integers(1, 6), st.integers(1, 5), SEEDS)
def test_rowwise_convolution_and_folding_values_and_gradients(lengths, size, rows, seed):
    random = np.random.default_rng(seed)
    x, mask = padded_batch(lengths, (rows, 2), random)
    layer = WideConv2D(3, size, rowwise=True, use_bias=False)
    layer.build(x.shape)
    kernel = random.normal(size=layer.kernels[0].shape)
    layer.set_weights([kernel])

    def equation(sentence):
        return equations.fold(equations.rowwise_conv(sentence, kernel))

    assert_matches(lambda x: Folding()(layer(x, mask=mask)), equation, x, lengths, random)


@pytest.mark.parametrize("rowwise", [False, True])
def test_kernel_gradients(rowwise):
    random = np.random.default_rng(0)
    x = random.normal(size=(1, 6, 4, 2)).astype(np.float32)
    layer = WideConv2D(3, 4, rowwise=rowwise, use_bias=False)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(x) ** 2)
    gradient = tape.gradient(loss, layer.kernels[0]).numpy()

    def equation(kernel):
        if rowwise:
            return (equations.rowwise_conv(x[0], kernel) ** 2).sum()
        return (equations.wide_conv(x[0].reshape(6, 8), kernel) ** 2).sum()

    direction = random.normal(size=gradient.shape)
    slope = equations.slope(equation, layer.kernels[0].numpy().astype(np.float64), direction)
    assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-4)


def test_rows_and_sizes_start_with_different_kernels():
    rowwise, repeated = WideConv2D(2, 3, rowwise=True), WideConv2D(2, (3, 3))
    rowwise.build((None, None, 2))
    repeated.build((None, None, 2))
    assert not np.allclose(*np.moveaxis(rowwise.kernels[0].numpy(), 1, 0))
    assert not np.allclose(*repeated.kernels)


def test_embedding_joins_channels_and_has_sparse_gradients_for_the_tuned_ones():
    layer = MultichannelEmbedding(6, dims=(2, 3, 4), frozen=[1], quantized=[2])
    layer.build()
    tables = [np.random.default_rng(dim).normal(size=(6, dim)) for dim in layer.dims]
    for channel, table in enumerate(tables):
        layer.set_channel(channel, table)
    with tf.GradientTape() as tape:
        vectors = layer(tf.constant([[5, 1, 0]]))
    assert_allclose(vectors[0, :2], np.hstack(tables)[[5, 1]], atol=0.02)
    assert not vectors.numpy()[0, 2].any()
    assert SentenceLengths()(vectors).numpy().tolist() == [2]
    (gradient,) = tape.gradient(vectors, layer.trainable_weights)
    assert isinstance(gradient, tf.IndexedSlices)


@pytest.mark.parametrize("stock_embedding", [False, True])
def test_layers_work_in_another_functional_model_and_survive_saving(stock_embedding, tmp_path):
    keras.utils.set_random_seed(0)  # k-max can swap its choices, so not every first step descends
    ids = keras.Input((None,), dtype="int32")
    stock = keras.layers.Embedding(20, 6, mask_zero=True)
    words = (stock if stock_embedding else MultichannelEmbedding(20, (2, 4)))(ids)
    x = Folding()(WideConv2D(2, 3, rowwise=True)(words))
    x = DynamicKMaxPooling(2, 1, 2)(x, sentence_lengths=SentenceLengths()(words))
    x = WideConv2D(2, (2, 4), activation="tanh")(RowBias("tanh")(x))
    x = keras.layers.Flatten()(DynamicKMaxPooling(2)(x))
    model = keras.Model(ids, keras.layers.Dense(1)(x))
    model.compile("adam", "mse")
    batch = np.array([[3, 4, 5, 0, 0, 0, 0, 0, 0], range(1, 10)])
    first = model.train_on_batch(batch, np.ones(2))
    assert model.train_on_batch(batch, np.ones(2)) < first

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(loaded(batch), model(batch), atol=1e-6)
    assert_allclose(loaded(batch[:1, :3]), model(batch)[:1], atol=1e-5)


@pytest.mark.parametrize("stock", [keras.layers.GlobalAveragePooling1D(), keras.layers.GRU(2)])
def test_stock_layers_read_a_wide_convolutions_mask(stock):
    ids = keras.Input((None,), dtype="int32")
    model = keras.Model(ids, stock(WideConv2D(2, (2, 4))(MultichannelEmbedding(9, (3,))(ids))))
    assert_allclose(model(np.array([[3, 4, 0, 0, 0]])), model(np.array([[3, 4]])), atol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: DynamicKMaxPooling(0),
        lambda: DynamicKMaxPooling(2, layer=3, total_layers=2),
        lambda: WideConv2D(2, ()),
        lambda: WideConv2D(2, (3, 5), rowwise=True),
        lambda: MultichannelEmbedding(10, (4,), frozen=[1]),
    ],
)
def test_impossible_arguments_are_refused(make):
    with pytest.raises(ValueError):
        make()
