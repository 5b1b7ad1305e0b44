"""The card that goes beside each set of weights."""

import textwrap
from collections.abc import Mapping

from zoo import shipped

_TABLE = (
    "the shared table: spaCy's en_core_web_lg 3.8 (MIT; its vectors CC0) and the token tables of "
    "roberta-base (MIT), gpt2 (MIT), t5-small (Apache-2.0) and all-mpnet-base-v2 (Apache-2.0)"
)
_ENCODER = "intfloat/e5-small-v2 (MIT)"
_WIKIPEDIA = "English Wikipedia (Wikipedia contributors, CC BY-SA 3.0)"
_TWEETS = "Sentiment140 (Go, Bhayani and Huang, 2009; no licence is stated)"
_TREEBANK = "the Stanford Sentiment Treebank (Socher et al., 2013; no licence is stated)"
_WEB_TEXT = "The vectors are English, and carry the biases of the web text behind them."
_ONLY_ENGLISH = "By default, a model of texts in another language goes without them."

_GENERAL: dict[str, Mapping[str, str]] = {
    "mvcnn:general": {
        "summary": "Five channels from different methods and corpora.",
        "Sources": f"`shipped:web` is a linear map of {_TABLE}. The other four have none but the "
        "data.",
        "Data": "No labels, and no test text. `shipped:reviews` and `shipped:topics`, which also "
        "guide the map of `shipped:web`, learned from 70,000 reviews of the Large Movie Review "
        "Dataset (Maas et al., 2011; no licence is stated). `shipped:tweets` learned from the text "
        f"of the training tweets of {_TWEETS}, and `shipped:wikipedia` from 16 million words of "
        f"{_WIKIPEDIA}.",
        "Limits": f"The encoder starts at random. Three channels lean to films. {_WEB_TEXT} "
        f"{_ONLY_ENGLISH}",
    },
    "dcnn:general": {
        "summary": "The shared table, under a map to the network's width that training learns.",
        "Sources": _TABLE,
        "Data": "None but that of the table's sources.",
        "Limits": f"The map and the encoder start at random. {_WEB_TEXT} {_ONLY_ENGLISH}",
    },
    "mvcnn_plus:unsupervised": {
        "summary": "An encoder that has learned from no label, for the benchmarks.",
        "Sources": f"{_TABLE}; the sentence encoder {_ENCODER}",
        "Data": f"No labels, and no test text. 12,000 sentences of {_WIKIPEDIA}, and the text of "
        f"24,000 training tweets of {_TWEETS}.",
        "Limits": f"{_WEB_TEXT} For other languages the model adds the word pieces, whose card is "
        "mvcnn_tf/channels/weights/pieces.md.",
    },
    "mvcnn_plus:general": {
        "summary": "An encoder that has learned meaning and tone from five teachers.",
        "Sources": f"mvcnn_plus:unsupervised, which is made from {_TABLE}",
        "Teachers": f"The sentence encoders {_ENCODER} and sentence-transformers/all-MiniLM-L6-v2 "
        "(Apache-2.0), and our classifiers mvcnn_plus:sst5, mvcnn_plus:sentiment140 and "
        "mvcnn_plus:subj, whose own teacher was roberta-base (MIT).",
        "Labelled sets": f"Through those classifiers, the training labels of {_TREEBANK} and of "
        f"{_TWEETS}, and folds 1 to 9 of the subjectivity data set (Pang and Lee, 2004; no licence "
        "is stated). So score no benchmark from these weights; `task=` takes the unsupervised "
        "ones.",
        "Data": "No test text, and no text of the practice sets. 160,000 training tweets of "
        "Sentiment140; 35,000 sentences of the Large Movie Review Dataset (Maas et al., 2011; no "
        f"licence is stated); 20,000 sentences and 20,000 phrases of {_WIKIPEDIA}; 20,000 "
        "sentences by Tatoeba's contributors (CC BY 2.0 FR); 14,000 requests of Schema-Guided "
        "Dialogue (Rastogi et al., 2020; CC BY-SA 4.0); and 4,000 training questions of TREC (Li "
        "and Roth, 2002; no licence is stated), without their labels.",
        "Other languages": "The model adds the word pieces, whose card is "
        "mvcnn_tf/channels/weights/pieces.md, and takes the encoder in pieces_encoder.npz beside "
        "them. That one learned to match this one on 220,000 of Tatoeba's translations and on "
        "101,000 of the English texts.",
        "Limits": f"{_WEB_TEXT} Its sense of tone comes from film reviews and from tweets of 2009.",
    },
    "dcnn_lm:general": {
        "summary": "Word vectors and convolutions from the window language model.",
        "Sources": "none but the data",
        "Method": "Skip-gram vectors of all the text start the table, which is not the paper's "
        "way. The window model then trains the convolutions, and tunes the vectors, on a seventh "
        "of the text. Last, both are halved.",
        "Data": f"No labels, and no test text. {_WIKIPEDIA}; 70,000 film reviews of the Large "
        "Movie Review Dataset (Maas et al., 2011; no licence is stated); users' requests in "
        "Schema-Guided Dialogue (Rastogi et al., 2020; CC BY-SA 4.0); English sentences by "
        "Tatoeba's contributors (CC BY 2.0 FR); and the text of 200,000 training tweets of "
        f"{_TWEETS}.",
        "Limits": "They know about 50,000 English words, and carry the biases of these texts. "
        "They help most where labels are few.",
    },
}
_REVIEWS = "the Large Movie Review Dataset (Maas et al., 2011; no licence is stated)"
_TREEBANK_DATA = (
    f"The training phrases of {_TREEBANK}. The teacher labelled the training sentences, 25 "
    f"variants of each, and 650,000 sentences of {_REVIEWS}."
)
_ROBERTA = (
    "roberta-base (MIT), which its makers pretrained on books, Wikipedia, news and web pages. We "
    "fine-tuned it on"
)
_TREEBANK_TEACHER = f"{_ROBERTA} the treebank's training phrases, with their five grades."

# The summary, the data, and the teacher.
_READY = {
    "sst2": ("Negative or positive, for film reviews.", _TREEBANK_DATA, _TREEBANK_TEACHER),
    "sst5": ("Five grades of sentiment, for film reviews.", _TREEBANK_DATA, _TREEBANK_TEACHER),
    "subj": (
        "Objective or subjective: plot summaries against reviews.",
        "Folds 1 to 9 of the subjectivity data set (Pang and Lee, 2004; no licence is stated). "
        "The score is on fold 0, so no other fold is a fair test. The teacher labelled the "
        f"training sentences, 8 variants of each, and 120,000 sentences of {_REVIEWS}.",
        f"{_ROBERTA} the same training sentences.",
    ),
    "sentiment140": (
        "Negative or positive, for tweets.",
        f"1.44 million tweets of {_TWEETS}, with mentions and links masked. A tweet's target is "
        "60% its emoticon's label and 40% the teacher's answer. The test set has 359 tweets, so "
        "the score is good to ±4 points.",
        f"mvcnn_plus:sst2, which learned from {_TREEBANK}, from {_REVIEWS}, and from a "
        "roberta-base (MIT) that we fine-tuned on the treebank.",
    ),
    "trec": (
        "The kind of answer that a question asks for, of six.",
        "TREC question classification (Li and Roth, 2002; no licence is stated). The teacher "
        "labelled the training questions and 15 variants of each.",
        f"{_ROBERTA} the same training questions.",
    ),
}
READY = tuple(_READY)


def write(model: str, name: str, accuracy: float | None = None) -> None:
    if name not in READY:
        facts = {**_GENERAL[f"{model}:{name}"], "Score": "None of its own; see docs/results.md."}
    else:
        summary, data, teacher = _READY[name]
        facts = {
            "summary": summary,
            "Test accuracy": f"{accuracy:.1%}, for these very weights (seed 0)",
            "Sources": f"mvcnn_plus:unsupervised, which is made from {_TABLE}, and {_ENCODER}",
            "Teacher": teacher,
            "Data": data,
            "Limits": "It is less accurate on other kinds of text, and gives every text one of its "
            f"labels, however ill they fit. {_WEB_TEXT}",
        }
    facts["Rebuild"] = f"`python -m benchmarks.shipping {model}:{name}`"
    lines = [f"# {model}:{name}", "", facts.pop("summary"), ""]
    wrapper = textwrap.TextWrapper(100, subsequent_indent="  ", break_on_hyphens=False)
    lines += [wrapper.fill(f"- {key}: {fact}") for key, fact in facts.items()]
    shipped.path(model, name).with_suffix(".md").write_text("\n".join(lines) + "\n", "utf-8")
