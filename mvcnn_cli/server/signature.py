"""The outputs and the metadata of the SavedModel's `serving_default`, as TF Serving writes them."""

from typing import Any

import numpy as np

from mvcnn_cli.answering import Answerer

SIGNATURE = "serving_default"
INPUT = "text"


def answer(model: Answerer, texts: list[str | bytes], in_rows: bool) -> dict[str, Any]:
    assessment, names = model.assess(texts), model.classes.names
    probabilities = assessment.probabilities
    outputs: dict[str, Any] = {
        "label": [names[column] for column in probabilities.argmax(1).tolist()],
        "answered": assessment.answered(
            model.classes, model.threshold, model.abstain_below
        ).tolist(),
        "classes": [names] * len(texts),
        "probabilities": probabilities,
    }
    if model.classes.multi:
        outputs["selected"] = probabilities >= np.float32(model.threshold)
    if not in_rows:
        return {"outputs": outputs}
    rows = zip(*outputs.values(), strict=True)
    return {"predictions": [dict(zip(outputs, row, strict=True)) for row in rows]}


def status(version: int) -> dict[str, Any]:
    fine = {"error_code": "OK", "error_message": ""}
    return {
        "model_version_status": [{"version": str(version), "state": "AVAILABLE", "status": fine}]
    }


def metadata(model: Answerer, name: str, version: int) -> dict[str, Any]:
    width = len(model.classes)
    outputs = {
        **_tensor("label", "DT_STRING"),
        **_tensor("answered", "DT_BOOL"),
        **_tensor("classes", "DT_STRING", width),
        **_tensor("probabilities", "DT_FLOAT", width),
        **(_tensor("selected", "DT_BOOL", width) if model.classes.multi else {}),
    }
    signature = {
        "inputs": _tensor(INPUT, "DT_STRING"),
        "outputs": outputs,
        "method_name": "tensorflow/serving/predict",
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(version)},
        "metadata": {"signature_def": {"signature_def": {SIGNATURE: signature}}},
    }


def _tensor(name: str, dtype: str, *sizes: int) -> dict[str, Any]:
    """`sizes` follow the batch's. Protocol Buffers write a 64-bit number as a string."""
    shape = {
        "dim": [{"size": str(size), "name": ""} for size in (-1, *sizes)],
        "unknown_rank": False,
    }
    return {name: {"dtype": dtype, "tensor_shape": shape, "name": f"{name}:0"}}
