"""The shared table: five channels, mutual learning, one PCA, whole numbers."""

import re
import string
import unicodedata
from collections import Counter

import numpy as np

from benchmarks import unlabelled
from benchmarks.shipping.joint import join
from mvcnn_tf.channels import shared_table
from mvcnn_tf.channels.channel import open_source
from mvcnn_tf.channels.source import Source
from mvcnn_tf.channels.token_table import TokenTable
from mvcnn_tf.text import Tokenizer

SOURCES = {
    "spacy": "spacy:en_core_web_lg",
    "roberta": "hf:FacebookAI/roberta-base",
    "gpt2": "hf:openai-community/gpt2",
    "t5": "hf:google-t5/t5-small",
    "mpnet": "hf:sentence-transformers/all-mpnet-base-v2",
}
_DIM = 384
_DECODED_DIM = 100
_WEB_WORDS = 130_000  # entries of spaCy's list, which has most words in several cases
_WIKIPEDIA_WORDS = 45_000
# Rounding to this share of a standard deviation adds 0.75% of noise, and packs to under 4 bits.
_STEP = 0.3


def rebuild() -> None:
    sources = [open_source(source, 0) for source in SOURCES.values()]
    words = _vocabulary(sources[0])
    tables = [source.vectors(words) for source in sources]
    rough = [
        source.splits(words) if isinstance(source, TokenTable) else np.isnan(table[:, 0])
        for source, table in zip(sources, tables, strict=True)
    ]
    kept = ~np.all(rough, 0)
    joint = join([table[kept] for table in tables], [marks[kept] for marks in rough], _DIM)
    decoders = [decoder[:, :_DECODED_DIM] * _STEP for decoder in joint.decoders]
    shared_table.write(
        [word for word, keep in zip(words, kept, strict=True) if keep],
        np.rint(joint.vectors / _STEP).clip(-127, 127).astype(np.int8),
        dict(zip(SOURCES, decoders, strict=True)),
    )


def _vocabulary(web: Source) -> list[str]:
    """The most frequent tokens of the web and of Wikipedia, in Latin script, and the emoji."""
    counts = Counter(re.findall(r"[^\W_]+", " ".join(unlabelled.wikipedia_paragraphs()).lower()))
    listed = web.frequent_words(10**7)
    emoji = [word for word in listed if len(word) == 1 and unicodedata.category(word) == "So"]
    ranked = [
        *string.punctuation,
        *listed[:_WEB_WORDS],
        *(word for word, _ in counts.most_common(_WIKIPEDIA_WORDS)),
    ]
    words = list(dict.fromkeys([word for word in ranked if max(word) < "\u0250"] + emoji))
    tokens = Tokenizer().tokenize(words)
    return [word for word, split in zip(words, tokens, strict=True) if split == [word]]
