"""Follows the shape of a text's features through the operations, and lists the kernel's steps."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from mvcnn_runtime.planning import shortcuts, steps
from mvcnn_runtime.planning.steps import Step
from mvcnn_runtime.planning.stored import Stored

_ACTIVATIONS = ("linear", "relu", "sigmoid", "tanh")
_LARGEST_SETTING = 4096
_MOST_FEATURES = 1 << 20


class Planner:
    """Steps that depend on one word alone are kept apart, and run once for each distinct word.

    With `in_bytes`, gates and pooled convolutions multiply whole numbers.

    Attributes:
        shape: Of the features at one time step.
        has_time: False once a text has become one vector.
    """

    def __init__(self, width: int, in_bytes: bool = False) -> None:
        self._in_bytes = in_bytes
        self.word_steps: list[Step] = []
        self.text_steps: list[Step] = []
        self.shape: tuple[int, ...] = (width,)
        self.has_time = True
        self.row_width = width
        self._length: int | None = None  # if every text has that many steps
        self._short_by: np.ndarray | None = None  # how much earlier each feature ends

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def add_operations(self, operations: list[Stored]) -> None:
        waiting = operations[::-1]
        while waiting:
            operation = waiting.pop()
            kind = operation.setting("kind", str)
            operation.require(self.has_time or kind in _NEED_NO_TIME, "comes after the pooling")
            is_pooled = waiting and waiting[-1].setting("kind", str) == "max_and_mean"
            if kind == "convolution" and is_pooled and self._can_pool_at_once(operation):
                self._pooled_convolution(operation)
                waiting.pop()
            else:
                KINDS[kind](self, operation)
            operation.require(self.width <= _MOST_FEATURES, "has too many features")

    def add_product(self, matrix: np.ndarray) -> None:
        """Multiplies the last axis."""
        self._add_at_each_step(steps.product(matrix, self.width // len(matrix)))
        self.shape = (*self.shape[:-1], matrix.shape[1])

    def add_activation(self, bias: np.ndarray | None, activation: str) -> None:
        if bias is not None or activation != "linear":
            full = steps.as_bias(np.broadcast_to(0 if bias is None else bias, self.shape))
            self._add_at_each_step(Step("activate", self.width, bias=full, activation=activation))

    # One method for each kind of operation

    def affine(self, operation: Stored) -> None:
        bias_shape = self.shape
        if operation.has("kernel"):
            self.add_product(operation.array("kernel", (self.shape[-1], None)))
            bias_shape = self.shape[-1:]
        self._finish(operation, bias_shape)

    def convolution(self, operation: Stored) -> None:
        kernels = self._kernels(operation)
        if self.text_steps:
            self._add_over_time(steps.convolution(kernels), filler=0)
        else:
            self._add_in_two(*shortcuts.convolution_in_two(kernels))
        sizes, filters = np.array([len(kernel) for kernel in kernels]), kernels[0].shape[2]
        self._widen((len(kernels) * filters,), int(sizes.max()))
        self._finish(operation, self.shape)
        if sizes.min() < sizes.max():
            self._short_by = np.repeat(sizes.max() - sizes, filters).astype(np.uint32)
            self._trim(0)

    def row_convolution(self, operation: Stored) -> None:
        rows = self.shape[0]
        kernel = operation.array("kernel_0", (None, rows, self.width // rows, None))
        size, _, depth, filters = kernel.shape
        if operation.setting("sums_pairs", bool, False):
            operation.require(rows % 2 == 0, "sums the pairs of an odd number of rows")
            rows, kernel = rows // 2, kernel.reshape(size, rows // 2, 2 * depth, filters)
        by_row = steps.convolution(list(kernel.swapaxes(0, 1)), reads_in_turn=True)
        self._add_over_time(by_row, filler=0)
        self._widen((rows, filters), size)
        self._finish(operation, self.shape)

    def gate(self, operation: Stored) -> None:
        width = self._flat_width(operation)
        kernel = operation.array("kernel", (4 * width + 2, 2 * width))
        bias = operation.array("bias", (2 * width,))
        self._add_in_two(*shortcuts.gate_in_two(kernel, bias, self._in_bytes))

    def k_max(self, operation: Stored) -> None:
        total = operation.number("total_layers", _LARGEST_SETTING)
        layer, k_top = operation.number("layer", total), operation.number("k_top", _LARGEST_SETTING)
        by_text = operation.setting("text_lengths", bool, False)
        step = Step("k_max", self.width, k_top=k_top, layer=layer, total_layers=total)
        self._add_over_time(step._replace(text_lengths=by_text), filler=-math.inf)
        self._length, self._short_by = k_top if layer == total else None, None

    def max_and_mean(self, operation: Stored) -> None:
        self._add_over_time(Step("max_and_mean", 2 * self._flat_width(operation)))
        self._end_time(2 * self.width)

    def sum_over_time(self, operation: Stored) -> None:
        self._add_over_time(Step("sum_over_time", self._flat_width(operation)), filler=0)
        self._end_time(self.width)

    def flatten(self, operation: Stored) -> None:
        length = self._length if self.has_time else 1
        operation.require(length, "flattens texts of unequal lengths")
        self._add_over_time(Step("flatten", (length or 1) * self.width))
        self._end_time((length or 1) * self.width)

    def sum_channels(self, operation: Stored) -> None:
        channels = operation.number("channels", self.shape[-1])
        operation.require(self.shape[-1] % channels == 0, "has channels of unequal widths")
        self.add_product(np.tile(steps.identity(self.shape[-1] // channels), (channels, 1)))

    def sum_row_pairs(self, operation: Stored) -> None:
        rows, *maps = self.shape
        one = steps.identity(math.prod(maps))[None]
        sums = [np.concatenate([one, one], 1)] * (rows // 2) + [one] * (rows % 2)
        self._add_at_each_step(steps.convolution(sums, reads_in_turn=True))
        self.shape = (len(sums), *maps)

    def _can_pool_at_once(self, operation: Stored) -> bool:
        """On the words themselves, adding up their taps is cheaper still."""
        widest = max(map(len, self._kernels(operation)))
        suits = operation.setting("activation", str) == "relu" and operation.has("bias")
        return bool(self.text_steps) and suits and widest <= shortcuts.LARGEST_TOOM_COOK_FILTER

    def _pooled_convolution(self, operation: Stored) -> None:
        kernels = self._kernels(operation)
        bias = operation.array("bias", (len(kernels) * kernels[0].shape[2],))
        pooled = shortcuts.pooled_convolution
        if self._in_bytes:
            pooled = shortcuts.pooled_convolution_in_bytes
        self._add_over_time(pooled(kernels, bias), filler=0)
        self._end_time(2 * len(bias))

    def _kernels(self, operation: Stored) -> list[np.ndarray]:
        filters = operation.array("kernel_0", (None, self.width, None)).shape[2]
        names = itertools.takewhile(operation.has, map("kernel_{}".format, itertools.count()))
        return [operation.array(name, (None, self.width, filters)) for name in names]

    def _flat_width(self, operation: Stored) -> int:
        operation.require(len(self.shape) == 1, "takes a vector at each step, not rows of them")
        return self.width

    def _finish(self, operation: Stored, bias_shape: tuple[int, ...]) -> None:
        bias = operation.array("bias", bias_shape) if operation.has("bias") else None
        self.add_activation(bias, operation.choice("activation", _ACTIVATIONS))

    def _widen(self, shape: tuple[int, ...], widest: int) -> None:
        self.shape, self._short_by = shape, None
        self._length = self._length and self._length + widest - 1

    def _end_time(self, width: int) -> None:
        self.shape, self.has_time, self._short_by = (width,), False, None

    def _add_at_each_step(self, step: Step) -> None:
        if self.text_steps:
            self.text_steps.append(step)
        else:
            self.word_steps.append(step)
            self.row_width = step.width

    def _add_in_two(self, of_each_word: Step, over_time: Step) -> None:
        self._add_at_each_step(of_each_word)
        self.text_steps.append(over_time)

    def _add_over_time(self, step: Step, filler: float | None = None) -> None:
        """`filler` stands for the values of the features that have ended."""
        if not self.text_steps:
            self.text_steps.append(Step("add_taps", self.width))  # which copies the words' rows
        if filler is not None:
            self._trim(filler)
        self.text_steps.append(step)

    def _trim(self, filler: float) -> None:
        if self._short_by is not None and len(self._short_by) == self.width:
            self.text_steps.append(Step("trim", self.width, short_by=self._short_by, filler=filler))


KINDS: dict[str, Callable[[Planner, Stored], None]] = {
    "affine": Planner.affine,
    "convolution": Planner.convolution,
    "flatten": Planner.flatten,
    "gate": Planner.gate,
    "k_max": Planner.k_max,
    "max_and_mean": Planner.max_and_mean,
    "row_convolution": Planner.row_convolution,
    "sum_channels": Planner.sum_channels,
    "sum_over_time": Planner.sum_over_time,
    "sum_row_pairs": Planner.sum_row_pairs,
}
_NEED_NO_TIME = ("affine", "flatten", "sum_channels")
