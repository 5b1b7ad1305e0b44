"""A model as the commands use it, whether the runtime or TensorFlow runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.labels import Labels
from mvcnn_runtime.provenance import Provenance

if TYPE_CHECKING:
    from mvcnn_runtime.labelled_texts import LabelledTexts

Assess = Callable[[Sequence[str | bytes]], Assessment]


@dataclass(frozen=True)
class Answerer:
    """A model that is ready to answer.

    Attributes:
        threshold: The cut for a multi-label model.
        abstain_below: The least confidence that is answered, or None if every text is.
        tokenizer: Its `max_tokens` and its version.
        labelled: Finds the hashes of the texts that it was trained on.
        watch: Takes the place of `assess` for measuring drift, in a model that can tell whether a
            text is familiar but does not abstain for that.
        tells_familiar: Whether either of the two says which texts are familiar.
        origin: The record of the `.keras` file that the model came from, if there is one.
    """

    classes: Labels
    threshold: float
    abstain_below: float | None
    assess: Assess
    tokenizer: tuple[int, int]
    labelled: Callable[[], "LabelledTexts"]
    provenance: Provenance = field(default_factory=Provenance)
    watch: Assess | None = None
    tells_familiar: bool = False
    origin: dict[str, Any] | None = None
    uses_tensorflow: bool = False
