"""The outputs and the metadata of the SavedModel's signatures, as TF Serving writes them."""

from typing import Any

import numpy as np

from mvcnn_cli.server.requests import INPUT, SIGNATURE, Texts
from mvcnn_runtime.answerer import Answerer
from mvcnn_runtime.fields import FIELDS_SIGNATURE


def answer(
    model: Answerer, probabilities: np.ndarray, answered: np.ndarray, asked: Texts
) -> dict[str, Any]:
    names = model.classes.names
    outputs: dict[str, Any] = {
        "label": [names[column] for column in probabilities.argmax(1).tolist()],
        "answered": answered.tolist(),
        "classes": [names] * len(probabilities),
        "probabilities": probabilities,
    }
    if asked.top_k:
        orders = np.argsort(-probabilities, 1, kind="stable")[:, : asked.top_k]
        outputs["classes"] = [[names[column] for column in row] for row in orders.tolist()]
        outputs["probabilities"] = np.take_along_axis(probabilities, orders, 1)
    if model.classes.multi:
        outputs["selected"] = outputs["probabilities"] >= np.float32(model.threshold)
    if not asked.in_rows:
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
    common = {"outputs": outputs, "method_name": "tensorflow/serving/predict"}
    signatures = {SIGNATURE: {"inputs": _tensor(INPUT, "DT_STRING"), **common}}
    if fields := model.provenance.fields:
        inputs = {field: _tensor(field, "DT_STRING")[field] for field in fields}
        signatures[FIELDS_SIGNATURE] = {"inputs": inputs, **common}
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(version)},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _tensor(name: str, dtype: str, *sizes: int) -> dict[str, Any]:
    """`sizes` follow the batch's. Protocol Buffers write a 64-bit number as a string."""
    shape = {
        "dim": [{"size": str(size), "name": ""} for size in (-1, *sizes)],
        "unknown_rank": False,
    }
    return {name: {"dtype": dtype, "tensor_shape": shape, "name": f"{name}:0"}}
