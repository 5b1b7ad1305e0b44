"""`GET /metrics`, as Prometheus's own parser reads it, and the measures of drift."""

import numpy as np
import pytest

import mvcnn_runtime
from mvcnn_cli.server import drift
from mvcnn_runtime.provenance import Usual
from tests.cli.commands import FIXTURES
from tests.cli.servers import PREDICT, scraped, serving_in_thread
from tests.runs.desk import tickets, train, write

OWN = [text for text, _ in tickets(1000, seed=3)]
OTHERS = [f"what a lovely morning it is, says number {n}" for n in range(200)]


@pytest.fixture(scope="module")
def untuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untuned")
    validation = write(folder / "held.csv", tickets(200, seed=1))
    return mvcnn_runtime.load(train(folder, tickets(200), validation=validation).folder)


def test_it_counts_requests_errors_texts_answers_and_abstentions():
    model = mvcnn_runtime.load(FIXTURES / "format-4" / "tuned")
    texts = ["a good film", "a dull plot", "a secret about Lisbon"] * 2
    decisions = model.classify(texts)
    assert None in decisions and any(decisions)
    with serving_in_thread(model.answerer()) as (server, _):
        for body in ({"instances": texts[:1]}, {"inputs": texts[1:]}, {"secret": 1}):
            server.ask(PREDICT, body)
        server.ask("/v1/models/secret")
        with server.send(b"secret\r\n\r\n") as client:
            assert b" 400 " in client.recv(100)
        page, found = scraped(server)
        assert scraped(server)[1]["requests_total", "200"] == 2  # A scrape is not counted.
    assert "secret" not in page and "Lisbon" not in page
    assert [found["requests_total", status] for status in ("200", "400", "404")] == [2, 2, 1]
    assert (found["errors_total",], found["request_seconds_count",]) == (3, 2)
    assert found["request_seconds_bucket", "+Inf"] == 2 and found["request_seconds_sum",] > 0
    assert (found["texts_total",], found["abstentions_total",]) == (6, decisions.count(None))
    assert all(found["answers_total", label] == decisions.count(label) for label in model.labels)
    assert found["model_info", model.provenance.id, "1"] == 1


def test_a_multi_label_answer_counts_for_each_of_its_labels(tagger, tmp_path):
    model = mvcnn_runtime.load(tagger.export(tmp_path, "runtime"))
    model.threshold = 0.0
    with serving_in_thread(model.answerer()) as (server, _):
        server.ask(PREDICT, {"inputs": ["a", "b"]})
        found = scraped(server)[1]
    assert {found["answers_total", label] for label in model.labels} == {2}


def test_drift_is_quiet_on_own_texts_and_rises_with_a_fifth_of_others(untuned):
    assert untuned.assess(OTHERS).familiar is None  # It only watches, and answers them all.
    with serving_in_thread(untuned.answerer()) as (server, _):
        server.ask(PREDICT, {"inputs": OWN[:10]})
        assert not any(key[0] == "drift" for key in scraped(server)[1])  # too few to tell
        server.ask(PREDICT, {"inputs": OWN})
        quiet = scraped(server)[1]
        assert all(server.ask(PREDICT, {"inputs": OTHERS})[1]["outputs"]["answered"])
        moved = scraped(server)[1]
    for measure in ("unfamiliar", "confidence", "labels"):
        assert quiet["drift", measure] < 3 < moved["drift", measure]
    assert moved["recent_texts",] == 1000 and moved["unfamiliar_texts_total",] > 200
    assert moved["recent_unfamiliar_share",] > 0.2 > moved["validation_unfamiliar_share",]
    assert moved["validation_label_share", "login"] == 0.25


def test_a_threshold_that_is_set_by_hand_does_not_turn_unfamiliar_texts_away(untuned, monkeypatch):
    monkeypatch.setattr(untuned, "abstain_below", 0.01)
    with serving_in_thread(untuned.answerer()) as (server, _):
        assert all(server.ask(PREDICT, {"inputs": OTHERS})[1]["outputs"]["answered"])
        assert scraped(server)[1]["unfamiliar_texts_total",] == len(OTHERS)


@pytest.mark.parametrize(("validated", "classes"), [(40, 3), (150, 77), (300, 615), (5000, 10)])
def test_chance_alone_seldom_reaches_the_limit_for_an_alert(validated, classes):
    chance, shares = np.random.default_rng(0), 1 / np.arange(1, classes + 1)

    def sample(texts):
        columns = chance.choice(classes, texts, p=shares / shares.sum())
        return drift.Observed(columns, chance.beta(5, 1, texts), chance.random(texts) > 0.1)

    highest = []
    for _ in range(300):
        columns, confidence, familiar = sample(validated)
        probabilities = np.zeros((validated, classes))
        probabilities[np.arange(validated), columns] = confidence
        highest.append(max(drift.drift(Usual.of(probabilities, familiar), sample(1000)).values()))
    assert np.mean(np.array(highest) > 4) <= 0.02
