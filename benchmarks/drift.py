"""The server's measures of drift, on a model's own texts and with a fifth from another domain.

    python -m benchmarks.drift

Each set's model is trained as `mvcnn train` does. A window is a draw of the set's test texts.
"""

import argparse
import os
from pathlib import Path

import numpy as np

import mvcnn_runtime
import zoo
from benchmarks.abstention.tasks import other_domains
from benchmarks.few_labels import sets
from benchmarks.records import percent, record
from mvcnn_cli.server.drift import WINDOW, Observed, drift
from mvcnn_runtime.answerer import Answerer
from mvcnn_tf.cache import cache_dir

ALERT = 4
_DRAWS = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["intents_en", "topics_en", "emotion_en"])
    parser.add_argument("--precision", type=float)
    arguments = parser.parse_args()
    for name in arguments.sets:
        model = _trained(name, arguments.precision)
        own = _observed(model, sets.read(name, "test")[0])
        others = {domain: _observed(model, texts) for domain, texts in other_domains(name).items()}
        for domain, other in {"none": Observed.nothing(), **others}.items():
            about = {"set": name, "precision": arguments.precision or "", "other_domain": domain}
            record("drift", about | _summary(model, own, other))


def _trained(name: str, precision: float | None) -> Answerer:
    data = Path(os.environ["MVCNN_DATA_DIR"], "practice", name, "train.csv")
    folder = cache_dir() / "drift" / f"{name}-{precision}"
    zoo.train(data, folder, precision=precision, overwrite=True, verbose=False)
    return mvcnn_runtime.load(folder).answerer()


def _observed(model: Answerer, texts: list[str]) -> Observed:
    probabilities, familiar = (model.watch or model.assess)(texts)
    assert familiar is not None
    return Observed(probabilities.argmax(1), probabilities.max(1), familiar)


def _summary(model: Answerer, own: Observed, other: Observed) -> dict[str, float]:
    """Returns each measure's median, and the share of the windows in which any raises an alert."""
    usual, chance = model.provenance.usual, np.random.default_rng(0)
    assert usual is not None

    def drawn(texts: Observed, count: int) -> Observed:
        rows = chance.permutation(len(texts.columns))[:count]
        return Observed(*(column[rows] for column in texts))

    windows = (drawn(own, WINDOW).followed_by(drawn(other, WINDOW // 5)) for _ in range(_DRAWS))
    found = [drift(usual, window) for window in windows]
    medians = {name: round(float(np.median([x[name] for x in found])), 1) for name in found[0]}
    return medians | {"alerts": percent(float(np.mean([max(x.values()) > ALERT for x in found])))}


if __name__ == "__main__":
    main()
