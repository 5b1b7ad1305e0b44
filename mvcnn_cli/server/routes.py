"""The paths of TF Serving's REST API, and the limits on a batch."""

import functools
import logging
import re
import time
import traceback

from prometheus_client.exposition import choose_encoder
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mvcnn_cli.server import signature
from mvcnn_cli.server.bodies import Json, Refusal, read_body, unpacked
from mvcnn_cli.server.hosts import check_host
from mvcnn_cli.server.lanes import Lanes, size_of
from mvcnn_cli.server.metrics import Metrics
from mvcnn_cli.server.requests import read_texts
from mvcnn_cli.server.watching import Version, WatchedModel
from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.answerer import Answerer

logger = logging.getLogger(__name__)

MAX_TEXTS = 10_000
MAX_PROBABILITIES = 2_000_000  # texts times classes, which sets the size of the answer

_METRICS_PATH = "/metrics"
_VERSION = "/versions/(?P<version>[0-9]{1,19})|/labels/(?P<label>[^/:]+)"
_MODEL = f"/v1/models/(?P<name>[^/:]+)(?:{_VERSION})?"
_GET_PATH = re.compile(rf"{_MODEL}(?P<metadata>/metadata)?", re.IGNORECASE)
_POST_PATH = re.compile(rf"{_MODEL}:(?P<verb>predict|classify|regress)", re.IGNORECASE)


def make_app(
    served: WatchedModel, name: str, metrics: Metrics, hosts: frozenset[str] | None = None
) -> ASGIApp:
    """Starlette's router and middleware are left out, since they slow a short request down.

    With `hosts`, a request may name only those and this machine.
    """
    lanes = Lanes()

    def find(request: Request, pattern: re.Pattern[str], version: Version) -> re.Match[str]:
        if not (path := pattern.fullmatch(request.scope["path"])):
            raise HTTPException(
                400,
                f"Malformed request. Use POST /v1/models/{name}:predict, GET /v1/models/{name} or "
                f"GET /v1/models/{name}/metadata.",
            )
        _check_names_this_model(path, name, version.number)
        return path

    async def get(request: Request, version: Version) -> Response:
        if find(request, _GET_PATH, version)["metadata"]:
            return Json(signature.metadata(version.model, name, version.number))
        return Json(signature.status(version.number))

    async def post(request: Request, version: Version) -> Response:
        verb, model = find(request, _POST_PATH, version)["verb"], version.model
        if verb.lower() != "predict":
            raise HTTPException(400, f"The model has no :{verb} signature. Use :predict.")
        body = await read_body(request)
        is_gzip = "gzip" in request.headers.get("content-encoding", "").lower()
        work = functools.partial(_predict, model, body, is_gzip, metrics)
        size = size_of(body, is_gzip, len(model.classes))
        return await lanes.run(work, size, model, request.scope["state"]["connection"])

    async def respond(request: Request, version: Version) -> Response:
        if hosts is not None:
            check_host(request.scope, hosts)
        if request.scope["path"] == _METRICS_PATH:
            return _scraped(request, metrics)
        if not request.scope["path"].startswith("/v1/"):
            raise HTTPException(404)
        if request.method not in ("GET", "HEAD", "POST"):
            raise HTTPException(405, headers={"Allow": "GET, HEAD, POST"})
        return await (post if request.method == "POST" else get)(request, version)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request, version, started = Request(scope, receive), served.current, time.perf_counter()
        try:
            response = await respond(request, version)
            response.raw_headers += version.headers
            seconds = time.perf_counter() - started if scope["method"] == "POST" else None
        except HTTPException as error:
            response, seconds = Refusal(request, error), None
        is_a_scrape = scope["path"] == _METRICS_PATH and response.status_code == 200
        if not (is_a_scrape or scope["state"]["connection"].has_ended):
            metrics.count_request(response.status_code, seconds)
        await response(scope, receive, send)

    return app


def _scraped(request: Request, metrics: Metrics) -> Response:
    if request.method not in ("GET", "HEAD"):
        raise HTTPException(405, headers={"Allow": "GET, HEAD"})
    encode, content_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(metrics.registry), headers={"Content-Type": content_type})


def _check_names_this_model(path: re.Match[str], name: str, number: int) -> None:
    if path["name"] != name:
        raise HTTPException(404, f"There is no model {path['name']!r:.80}. This one is {name!r}.")
    if path["version"] and int(path["version"]) != number:
        raise HTTPException(404, f"There is no version {path['version']}. This one is {number}.")
    if path["label"]:
        raise HTTPException(400, f"Versions have no labels here. Use /versions/{number}, or none.")


def _predict(model: Answerer, body: bytes, is_gzip: bool, metrics: Metrics) -> Response:
    most = min(MAX_TEXTS, MAX_PROBABILITIES // len(model.classes))
    texts = read_texts(unpacked(body) if is_gzip else body, most, model.provenance.fields)
    try:
        probabilities, familiar = assessment = (model.watch or model.assess)(texts.values)
        if model.watch and model.abstain_below:  # which answers unfamiliar texts too
            assessment = Assessment(probabilities)
        answered = assessment.answered(model.classes, model.threshold, model.abstain_below)
        response = Json(signature.answer(model, probabilities, answered, texts))
    except Exception as error:  # Its message could quote a text, so the log gets only the frames.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
        raise HTTPException(500, f"The model failed: {error!r:.300}") from None
    metrics.count_texts(model, probabilities, familiar, answered)
    return response
