"""What `GET /metrics` tells Prometheus. It gets probabilities and statuses, never a text."""

import collections
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from mvcnn_cli.server import drift
from mvcnn_cli.server.drift import Observed
from mvcnn_cli.server.watching import Version, WatchedModel
from mvcnn_runtime.answerer import Answerer

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_MOST_PENDING_REQUESTS, _MOST_PENDING_BYTES = 4096, 256 << 10
_MOST_LABELS_FROM_ZERO = 1000  # With more, a label's series begins at its first answer.
_FIRST_ERROR = 400

_MEANINGS = {
    "unfamiliar_share": "The share of texts that are unlike the training texts",
    "confidence": "The mean probability of the most probable label",
    "label_share": "The share of texts for which this label is the most probable",
}


class Metrics:
    """A collector for Prometheus's client.

    A request only appends to some buffers, and the sums are taken for many requests at once.
    NumPy would take longer over one short request than the model does.
    """

    def __init__(self, served: WatchedModel) -> None:
        self._served = served
        self._statuses = collections.Counter({200: 0})
        self._pending_seconds: list[float] = []
        self._latencies, self._total_seconds = np.zeros(len(_SECONDS) + 1, int), 0.0

        self._lock = threading.Lock()  # for all that follows, which any thread may add to
        self._probabilities, self._familiar, self._answered = bytearray(), bytearray(), bytearray()
        self._pending_model = served.current.model
        self._totals = collections.Counter(texts=0, abstentions=0, unfamiliar_texts=0)
        self._answers: collections.Counter[str] = collections.Counter()
        self._recent, self._recent_model = Observed.nothing(), served.current.model

        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def count_request(self, status: int, seconds: float | None = None) -> None:
        """Only the event loop calls it. `seconds` is given for a prediction that succeeded."""
        self._statuses[status] += 1
        if seconds is not None:
            self._pending_seconds.append(seconds)
            if len(self._pending_seconds) > _MOST_PENDING_REQUESTS:
                self._add_up_seconds()

    def count_texts(
        self,
        model: Answerer,
        probabilities: np.ndarray,
        familiar: np.ndarray | None,
        answered: np.ndarray,
    ) -> None:
        with self._lock:
            if model is not self._pending_model:
                self._add_up_texts()
                self._pending_model = model
            self._probabilities += probabilities.tobytes()
            self._answered += answered.tobytes()
            self._familiar += b"\1" * len(answered) if familiar is None else familiar.tobytes()
            if len(self._probabilities) > _MOST_PENDING_BYTES:
                self._add_up_texts()

    def collect(self) -> Iterator[Metric]:
        version = self._served.current
        self._add_up_seconds()
        with self._lock:
            self._add_up_texts()
            self._pending_model = version.model  # so that a replaced one is freed
            totals, answers = self._totals.copy(), self._answers.copy()
            recent = self._recent_of(version.model)
        yield from self._of_requests()
        yield from self._of_answers(version.model, totals, answers)
        yield from self._of_the_model(version)
        yield from _of_drift(version.model, recent)

    def _add_up_seconds(self) -> None:
        seconds, self._pending_seconds = self._pending_seconds, []
        np.add.at(self._latencies, np.searchsorted(_SECONDS, seconds), 1)
        self._total_seconds += sum(seconds)

    def _add_up_texts(self) -> None:
        if not self._answered:
            return
        model = self._pending_model
        familiar, answered = (np.frombuffer(x, bool) for x in (self._familiar, self._answered))
        probabilities = np.frombuffer(self._probabilities, np.float32).reshape(len(answered), -1)
        self._probabilities, self._familiar, self._answered = bytearray(), bytearray(), bytearray()
        columns = probabilities.argmax(1)
        given = columns[answered]
        if model.classes.multi:
            given = np.nonzero(probabilities[answered] >= np.float32(model.threshold))[1]
        counts = np.bincount(given)
        self._answers.update({model.classes.names[at]: counts[at] for at in counts.nonzero()[0]})
        self._totals["texts"] += len(answered)
        self._totals["abstentions"] += int((~answered).sum())
        self._totals["unfamiliar_texts"] += int((~familiar).sum())
        if model is self._served.current.model:
            confidence = probabilities[np.arange(len(columns)), columns]
            newer = Observed(columns, confidence, familiar)
            self._recent = self._recent_of(model).followed_by(newer)

    def _recent_of(self, model: Answerer) -> Observed:
        """Each model starts with an empty window."""
        if model is not self._recent_model:
            self._recent, self._recent_model = Observed.nothing(), model
        return self._recent

    def _of_requests(self) -> Iterator[Metric]:
        statuses = {str(status): count for status, count in sorted(self._statuses.items())}
        yield _family(CounterMetricFamily, "requests", "Requests, by status", statuses, "status")
        errors = sum(count for status, count in self._statuses.items() if status >= _FIRST_ERROR)
        yield _family(CounterMetricFamily, "errors", "Requests that were refused or failed", errors)
        limits = [*map(str, map(float, _SECONDS)), "+Inf"]
        buckets = list(zip(limits, self._latencies.cumsum().tolist(), strict=True))
        meaning = "The time from a prediction's headers to its answer"
        yield HistogramMetricFamily("mvcnn_request_seconds", meaning, buckets, self._total_seconds)

    def _of_answers(
        self, model: Answerer, totals: dict[str, int], answers: dict[str, int]
    ) -> Iterator[Metric]:
        meanings = {
            "texts": "Texts that were given to a model",
            "abstentions": "Texts on which the model abstained",
            "unfamiliar_texts": "Texts that were unlike the model's training texts",
        }
        for name, meaning in meanings.items():
            yield _family(CounterMetricFamily, name, meaning, totals[name])
        if len(model.classes) <= _MOST_LABELS_FROM_ZERO:
            answers = dict.fromkeys(model.classes.names, 0) | answers
        yield _family(CounterMetricFamily, "answers", "Answers, by label", answers, "label")

    def _of_the_model(self, version: Version) -> Iterator[Metric]:
        info = GaugeMetricFamily("mvcnn_model_info", "The live model", labels=["id", "version"])
        info.add_metric([version.model.provenance.id, str(version.number)], 1)
        yield info
        meaning = "New models that could not be loaded, so that the old one stayed live"
        yield _family(CounterMetricFamily, "load_failures", meaning, self._served.failures)


def _of_drift(model: Answerer, recent: Observed) -> Iterator[Metric]:
    texts, usual = len(recent.columns), model.provenance.usual
    if usual and len(usual.labels) != len(model.classes):
        usual = None
    yield _family(GaugeMetricFamily, "recent_texts", "Texts in the window for drift", texts)
    sides = {}
    if usual:
        sides["validation"] = (usual.unfamiliar, usual.confidence, np.array(usual.labels))
    if texts:
        counts = np.bincount(recent.columns, minlength=len(model.classes))
        sides["recent"] = (1 - recent.familiar.mean(), recent.confidence.mean(), counts)
    for side, (unfamiliar, confidence, counts) in sides.items():
        shares = {model.classes.names[at]: counts[at] / counts.sum() for at in counts.nonzero()[0]}
        values = {"confidence": confidence, "label_share": shares}
        values |= {"unfamiliar_share": unfamiliar} if model.tells_familiar else {}
        for name, value in values.items():
            meaning = f"{_MEANINGS[name]}, among the {side} texts"
            yield _family(GaugeMetricFamily, f"{side}_{name}", meaning, value, "label")
    if usual and texts >= drift.FEWEST_TEXTS:
        measures = drift.drift(usual, recent)
        if not model.tells_familiar:
            del measures["unfamiliar"]
        meaning = "How far the recent texts are from validation's, in standard errors"
        yield _family(GaugeMetricFamily, "drift", meaning, measures, "measure")


def _family(kind: Any, name: str, meaning: str, values: Any, label: str = "") -> Metric:
    """`values` is one number, or a dictionary of them by the value of `label`."""
    if not isinstance(values, dict):
        return kind(f"mvcnn_{name}", meaning, float(values))
    family = kind(f"mvcnn_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
