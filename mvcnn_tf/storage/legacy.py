"""Reads formats 1 and 2, in which Keras stored each layer under the attribute that held it."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import keras

from mvcnn_runtime import run_files
from mvcnn_runtime.labelled_texts import LabelledTexts
from mvcnn_tf import internals
from mvcnn_tf.layers.channel_projection import ChannelProjection
from mvcnn_tf.layers.character_ngrams import CharacterNGrams
from mvcnn_tf.network import Network
from mvcnn_tf.seeding import new_layers


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    """With the keys of format 3. Format 2 gave some layers only by size, and 1 had none of them."""
    settings = dict(config)
    sizes = json.loads(settings.pop("additions", "{}"))
    spelling = projection = None
    widths = [sum(config["embedding"]["config"]["dims"])]
    with new_layers():
        if sizes.get("ngram_dim"):
            spelling = CharacterNGrams(sizes["ngram_dim"], sizes["ngram_buckets"], name="ngrams")
            widths.append(spelling.dim)
        if sizes.get("projection"):
            projection = ChannelProjection(widths, sizes["projection"], name="projection")
    return settings | {
        "spelling": keras.saving.serialize_keras_object(spelling),
        "projection": keras.saving.serialize_keras_object(projection),
        "most_linear_buckets": sizes.get("linear_buckets", 0),
    }


def read_arrays(store: Any, network: Network) -> None:
    """The network has to have the right shapes already: these files give no words or labels."""
    network.take_pieces(None)  # which the fit that gave it those shapes may have added
    network.take_tokenizer(1)
    stage, head = network.input_stage, network.head
    places = {
        "": head.calibration,
        "embedding": stage.embedding,
        "layers/lexicon/ngrams": stage.spelling,
        "layers/lexicon/projection": stage.projection,
        "encoder": network.encoder,
        "layers/dense": head.dense,
        "layers/linear_n_grams": head.linear,
    }
    internals.load_layers({path: x for path, x in places.items() if x is not None}, store)


def labelled_texts(settings: dict[str, Any]) -> LabelledTexts:
    """Returns the hashes that a format 4 model held itself. Earlier ones kept none."""
    record = LabelledTexts.from_old_settings(settings)
    return record if record or not settings["fits"] else LabelledTexts.missing(None)


def wrote_first_export(record: dict[str, Any]) -> bool:
    """Says for a record with no export's fingerprint whether its run wrote `serving/1`."""
    return "data_fingerprint" in record  # as every run but pretraining did


def lack_a_factorised_table(names: Collection[str]) -> bool:
    """Says whether the arrays with these names include a table, but no map that narrows it."""
    return "embedding.channel_0" in names and "embedding.kernel_0" not in names


def precision_in_run(model: str | os.PathLike[str], abstain_below: float | None) -> float | None:
    """Returns what a threshold was tuned for, where only the model's run folder recorded that."""
    record = run_files.own_record(run_files.folder_of(Path(model)))
    is_its_threshold = abstain_below is not None and record.get("abstain_below") == abstain_below
    return record.get("wanted_precision") if is_its_threshold else None
