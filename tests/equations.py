"""The papers' equations in plain NumPy, one sentence at a time."""

import itertools
import math
from fractions import Fraction

import numpy as np


def dynamic_k(k_top, layer, total_layers, length):
    return max(k_top, math.ceil(Fraction(total_layers - layer, total_layers) * length))


def k_max(row, k):
    best = sorted(range(len(row)), key=lambda position: (-row[position], position))[:k]
    return np.array([row[position] for position in sorted(best)] + [0.0] * (k - len(best)))


def k_max_columns(x, k):
    """x is [time, features]."""
    return np.stack([k_max(column, k) for column in x.T], 1)


def wide_conv(x, kernel):
    """x is [time, depth] and kernel [size, depth, filters]. No words give no outputs."""
    size, depth, filters = kernel.shape
    padded = np.concatenate([np.zeros((size - 1, depth)), x, np.zeros((size - 1, depth))])
    outputs = len(x) + size - 1 if len(x) else 0
    windows = [np.einsum("ld,ldf->f", padded[i : i + size], kernel) for i in range(outputs)]
    return np.reshape(windows, (outputs, filters))


def rowwise_conv(x, kernel):
    """x is [time, rows, maps] and kernel [size, rows, maps, filters]."""
    return np.stack([wide_conv(x[:, row], kernel[:, row]) for row in range(x.shape[1])], 1)


def fold(x):
    return np.stack([x[:, row : row + 2].sum(1) for row in range(0, x.shape[1], 2)], 1)


def mvcnn(words, convolutions, hidden, k_top):
    """convolutions has each layer's (kernels, bias); hidden is (matrix, bias)."""
    x = words
    for layer, (kernels, bias) in enumerate(convolutions, 1):
        k = dynamic_k(k_top, layer, len(convolutions), len(words))
        maps = zip(kernels, np.split(bias, len(kernels)), strict=True)
        x = np.hstack([k_max_columns(np.tanh(wide_conv(x, v) + b), k) for v, b in maps])
    return np.tanh(x.ravel() @ hidden[0] + hidden[1])


def dcnn(words, blocks, k_top):
    """blocks has each layer's (kernel, bias)."""
    x = words[:, :, None]
    for layer, (kernel, bias) in enumerate(blocks, 1):
        x = fold(rowwise_conv(x, kernel))
        k = dynamic_k(k_top, layer, len(blocks), len(words))
        pooled = k_max_columns(x.reshape(len(x), bias.size), k)
        x = np.tanh(pooled.reshape(k, *bias.shape) + bias)
    return x.ravel()


def nce_loss(sentence, ids, position, noise_ids, contexts, targets, biases, noise, t):
    around = [i for i in range(position - t, position + t + 1) if i != position]
    average = (sentence + sum(contexts[ids[i]] for i in around if 0 <= i < len(ids))) / (2 * t + 1)

    def probability_of_data(word):
        model = np.exp(targets[word] @ average + biases[word])
        return model / (model + len(noise_ids) * noise[word])

    from_noise = sum(np.log(1 - probability_of_data(word)) for word in noise_ids)
    return -np.log(probability_of_data(ids[position])) - from_noise


def slope(function, x, direction, step=1e-5):
    """The derivative of function at x along direction, by central differences."""
    return (function(x + step * direction) - function(x - step * direction)) / (2 * step)


def spelling_hash(text):
    value = 0
    for character in text:
        value = (value * 1_500_450_271 + ord(character)) % (2**31 - 1)
    return value


def word_and_gram_hashes(word):
    marked = f"\x02{word[:256]}\x03"
    runs = [
        marked[a : a + n] for a in range(len(marked)) for n in (2, 3, 4, 5) if a + n <= len(marked)
    ]
    return spelling_hash(marked), [spelling_hash(run) for run in runs if len(word) > 1]


def linear_features(words, idf):
    """The TF-IDF vector of one text."""
    hashes = {word: word_and_gram_hashes(word) for word in words}
    line = [0, *(hashes[word][0] for word in words), 0] if words else []
    pairs = {(a * 1_103_515_245 + b + 1) % (2**31 - 1) for a, b in itertools.pairwise(line)}
    for at in range(len(words) - 2):
        if all(len(word) == 1 and "\u3040" <= word < "\ua000" for word in words[at : at + 3]):
            a, b, c = line[at + 1 : at + 4]
            pairs.add(((a * 1_103_515_245 + b + 1) * 1_103_515_245 + c + 1) % (2**31 - 1))
    of_words = [*pairs, *(whole for whole, _ in hashes.values())]
    features = np.zeros(len(idf))
    for group in (of_words, [gram for _, grams in hashes.values() for gram in grams]):
        rows = np.array(group, int) % len(idf)
        np.add.at(features, rows, idf[rows] / np.sqrt(np.square(idf[rows]).sum() + 1e-6))
    return features


def gated_context(x, kernel, bias):
    def at(n):
        return x[n] if 0 <= n < len(x) else np.zeros(x.shape[1])

    result = np.zeros_like(x)
    for n in range(len(x)):
        recent = sum(at(n - back) for back in range(2, 8)) / 3
        place = [(2 * n + 1) / len(x) - 1, np.log(len(x)) / 3]
        a, b = np.split(
            np.concatenate([at(n - 1), at(n), at(n + 1), recent, place]) @ kernel + bias, 2
        )
        result[n] = x[n] + a / (1 + np.exp(-b))
    return result
