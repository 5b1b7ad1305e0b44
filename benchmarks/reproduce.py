"""Both papers' tables, the cheapest runs first. Stop it at any time; run again, it carries on."""

from benchmarks import pretraining, transfer
from benchmarks.accuracy import run
from benchmarks.settings import ABLATIONS

_MODELS = ("mvcnn", "dcnn", "nbow", "max_tdnn", "kim-pretrained")
_PAPER_RECIPES = ("mvcnn-paper", "dcnn-paper")


def main() -> None:
    run(_MODELS, ["trec", "subj", "sst2", "sst5"], [0])
    run([f"ablation-{name}" for name in ABLATIONS], ["sst2"], range(3))
    run(["mvcnn-paper", "mvcnn-paper-random"], ["sst2"], range(3))
    run(["mvcnn-paper-no-pretraining", "mvcnn-paper-ten-epochs"], ["sst2"], [0])
    pretraining.run()
    transfer.run()
    run(_MODELS, ["sentiment140"], [0])
    run(_PAPER_RECIPES, ["trec", "subj", "sst2", "sst5"], [0])
    for name in ("trec", "subj", "sst2", "sst5", "sentiment140"):
        run(["mvcnn_plus", *_MODELS], [name], range(10 if name == "subj" else 3))


if __name__ == "__main__":
    main()
