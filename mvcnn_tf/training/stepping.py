"""How Keras's loop runs a step: traced once for every shape, on one replica or on several."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf import internals
from mvcnn_tf.graph_ops import has_only_cpus
from mvcnn_tf.training import distribution

Step = Callable[[Any], Any]  # from a batch, or from an iterator of batches, to logs

# Tracing takes as long as this many eager steps, and is lost when a batch brings a new word.
_STEPS_THAT_REPAY_TRACING = 10


class SteppingModel(internals.AlwaysSetsTrainable, keras.Model):
    """A model whose batches differ in width. Its `fit` takes a dataset and `steps_per_epoch`.

    Attributes:
        strategy: The one in whose scope it was made, if any.
        newer_batches: While set, the training steps take these in place of those of `fit`.
        steps_left: In the epoch, before the next call of the training function.
        has_small_steps: Whether the next training function to be made gives each op one thread.
    """

    optimizer: Any
    trainable: bool
    train_function: Any
    test_function: Any
    predict_function: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32"} | kwargs)
        self.supports_jit = False
        self.steps_left = 1
        self.has_small_steps = False
        self.newer_batches: Any = None
        self._tracked_layers: list[keras.layers.Layer] = []
        # Keras's loop cannot split batches of unequal widths among replicas. It is told of no
        # strategy, and `_on_replicas` runs the steps under the real one.
        self.strategy = distribution.current()
        internals.forget_strategy(self)

    @property
    def distribute_strategy(self) -> tf.distribute.Strategy:
        return distribution.NO_STRATEGY

    def track(self, layers: list[keras.layers.Layer], variables: dict[str, keras.Variable]) -> None:
        """Has Keras hold these layers in place of those that it was given last time."""
        self._tracked_layers.clear()
        self._tracked_layers.extend(layers)
        if not self.trainable:
            self.trainable = False  # so that the new layers are frozen too
        # TensorFlow's own checkpoints do not look inside that list.
        values = {name: variable.value for name, variable in variables.items()}
        self._for_checkpoints = tf.train.Checkpoint(**values)

    def __dir__(self) -> list[str]:
        """Keras would store each layer that it finds here again, by its attribute's name."""
        return [name for name in super().__dir__() if name != "_tracked_layers"]

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        if self.steps_per_execution > 1:
            kwargs["callbacks"] = [_CountStepsLeft(), *(kwargs.get("callbacks") or ())]
        try:
            return super().fit(*args, **kwargs)
        finally:
            self.newer_batches = None

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is not None and not force:
            return
        if self.strategy:
            run = self._on_replicas(lambda batch: self.train_step(distribution.own_share(batch)))
        elif self.steps_per_execution > 1:
            run = self._several_train_steps()
        elif self.has_small_steps and has_only_cpus() and not self.run_eagerly:
            run = self._traced(lambda batches: _one_thread_an_op(self.train_step, next(batches)))
        else:
            run = self._one_step(self.train_step)
        self.train_function = lambda batches: run(self.newer_batches or batches)

    def make_test_function(self, force: bool = False) -> None:
        if self.test_function is not None and not force:
            return
        if self.strategy:
            self.test_function = self._on_replicas(self.test_step)
        elif self.steps_per_execution > 1:
            super().make_test_function(force)  # which stops where the data ends
        else:
            self.test_function = self._one_step(self.test_step)

    def build_step_state(self, targets: tf.Tensor, classes: int) -> None:
        """Makes the metrics' variables, or the step would be traced twice."""
        self.compute_metrics(None, targets, tf.fill([len(targets), classes], 1 / classes))

    def _on_replicas(self, step: Step) -> Step:
        strategy: Any = self.strategy

        def run(batches: Any) -> Any:
            return strategy.experimental_local_results(strategy.run(step, (next(batches),)))[0]

        return tf.function(run, autograph=False)

    def _one_step(self, step: Step) -> Step:
        return self._traced(lambda batches: step(next(batches)))

    def _several_train_steps(self) -> Step:
        """Keras's own would run on past the end of an epoch, since the batches never end."""

        def steps(batches: Any, count: tf.Tensor) -> Any:
            def one_more(done: tf.Tensor) -> list[tf.Tensor]:
                self.train_step(next(batches))
                return [done + 1]

            tf.while_loop(lambda done: done < count, one_more, [0], parallel_iterations=1)
            return self.get_metrics_result()

        run = self._traced(steps, tf.TensorSpec([], tf.int32))
        return lambda batches: run(batches, min(self.steps_per_execution, self.steps_left))

    def _traced(self, function: Callable[..., Any], *more: tf.TensorSpec) -> Callable[..., Any]:
        """`function` fetches its batches inside the graph, which is thus one for all shapes."""
        if self.run_eagerly:
            return function

        @functools.cache
        def traced(spec: tf.data.IteratorSpec) -> Callable[..., Any]:
            """It takes the iterator's handle: checking an iterator's type costs 0.4 ms a call."""

            def by_handle(handle: tf.Tensor, *rest: tf.Tensor) -> Any:
                return function(tf.nest.pack_sequence_as(spec, [handle], True), *rest)

            handle = tf.TensorSpec([], tf.resource)
            return tf.function(by_handle, autograph=False).get_concrete_function(handle, *more)

        def run(batches: tf.data.Iterator, *rest: int) -> Any:
            graph = traced(tf.type_spec_from_value(batches))
            return graph(*tf.nest.flatten(batches, True), *map(tf.constant, rest))

        return run


class SingleBatchStep:
    """Runs `step` eagerly at first, and as a graph once the network has stopped growing."""

    def __init__(self, step: Callable[[Any], Any]) -> None:
        self._step = step
        self._calls = 0
        self._graphs: dict[Any, Callable[[Any], Any]] = {}

    def __call__(self, batch: Any, eagerly: bool) -> Any:
        self._calls += 1
        if eagerly or self._calls <= _STEPS_THAT_REPAY_TRACING:
            return self._step(batch)
        words, targets, weights = batch
        # Only the targets have a size that never changes: the number of classes.
        spec = (
            tf.nest.map_structure(of_any_size, words),
            _of_any_rows(targets),
            _of_any_rows(weights),
        )
        if spec not in self._graphs:
            traced = tf.function(self._step, autograph=False)
            self._graphs[spec] = traced.get_concrete_function(spec)
        return self._graphs[spec](batch)


class _CountStepsLeft(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.model.steps_left = self.params["steps"] - batch


def _one_thread_an_op(step: Step, batch: Any) -> Any:
    """Ops still run side by side. Sharing out a small one costs more than it saves.

    TensorFlow's own setting is for the whole process, and only `MapDefun` takes one for a graph.
    """
    function = tf.function(lambda _: (0, step(batch)), autograph=False)  # It needs an output.
    graph = function.get_concrete_function(tf.TensorSpec([], tf.int32))
    results = tf.raw_ops.MapDefun(
        arguments=[[0]],
        captured_inputs=graph.captured_inputs,
        output_types=[output.dtype for output in graph.outputs],
        output_shapes=[output.shape for output in graph.outputs],
        f=graph,
        max_intra_op_parallelism=1,
    )
    return tf.nest.pack_sequence_as(graph.structured_outputs, [x[0] for x in results])[1]


def of_any_size(tensor: tf.Tensor | None) -> tf.TensorSpec | None:
    return None if tensor is None else tf.TensorSpec([None] * tensor.shape.rank, tensor.dtype)


def _of_any_rows(tensor: tf.Tensor) -> tf.TensorSpec:
    return tf.TensorSpec([None, *tensor.shape[1:]], tensor.dtype)
