"""`train --precision`."""

import logging
from argparse import Namespace
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_tf import TextClassifier
from mvcnn_tf.evaluation import tuning
from mvcnn_tf.evaluation.coverage import point_at
from mvcnn_tf.evaluation.scores import Answers, judged

logger = logging.getLogger(__name__)


def check(arguments: Namespace, has_validation: bool) -> None:
    """Before any time goes into training."""
    if arguments.precision is None and arguments.answer_unfamiliar:
        raise InputError("--answer-unfamiliar goes with --precision.")
    if arguments.precision is not None and not has_validation:
        raise InputError(
            "There are too few texts to support any --precision. Label more, or leave it out."
        )


def tune(
    arguments: Namespace, model: TextClassifier, answers: dict[str, Answers]
) -> tuple[dict[str, Answers], dict[str, Any]]:
    """Tunes on the validation answers. Returns all as the model now judges them, and the facts."""
    if arguments.precision is None:
        return answers, {}
    own_texts, lenient = model.trainer.own_texts, arguments.answer_unfamiliar
    try:
        choice, validation = tuning.tune(
            model.network, answers["validation"], arguments.precision, own_texts, lenient
        )
    except InputError as error:  # The trained model is still worth keeping.
        logger.warning("%s The model has no threshold, and answers every text.", error)
        return answers, {"wanted_precision": arguments.precision, "abstain_below": None}
    (print if choice.is_supported else logger.warning)(choice.account())
    facts = {
        "wanted_precision": choice.wanted,
        "assured_precision": choice.promised,
        "abstain_below": model.abstain_below,
    }
    others = {name: judged(model, x) for name, x in answers.items() if name != "validation"}
    if (test := others.get("test")) is not None:
        point = point_at(choice.point.threshold, test.confidence(), test.is_right())
        print(
            f"It answers {point.coverage:.1%} of the test texts, with a precision of "
            f"{point.precision:.3f}."
        )
    return {"validation": validation, **others}, facts
