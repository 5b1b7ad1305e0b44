"""The report, as a browser builds it."""

import html.parser
import shutil
import subprocess

import pytest

from mvcnn_tf.evaluation import write_report
from tests.toy import quick_model

ATTACK = '"><script>document.title="ran"</script><img src=x onerror=alert(1)>'
LABELS = [ATTACK, *(f"class_{n}" for n in range(76))]
TEXTS = [f"about topic{n}" for n in range(77)]


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    model, path = quick_model(), tmp_path_factory.mktemp("report") / "report.html"
    unseen = [f"topic{n} again" for n in range(77)]
    train, test = (TEXTS * 3, LABELS * 3), ([*unseen, f"topic5 {ATTACK}"], [*LABELS, ATTACK])
    history = model.fit(*train, validation_data=test, epochs=8, verbose=0)
    write_report(path, model, train, test=test, history=history, previous=model)
    return path


def check(page):
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes
    assert f"topic5 {ATTACK}" in page.text
    assert page.tags.count("svg") == 4
    assert page.tags.count("td") > 77 * 77
    for part in (
        "TF-IDF",
        "previous model",
        "Reliability",
        "coverage",
        "Per-class",
        "confident mistakes",
    ):
        assert part in page.text


def test_the_page_is_whole_offline_and_holds_users_text_as_text(report):
    check(Page(report.read_text("utf-8")))


@pytest.mark.browser
def test_chromium_builds_the_same_page(report, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    assert browser, "This test needs Chromium: apt-get install chromium"
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    command = [browser, "--headless", "--no-sandbox", *quiet, f"--user-data-dir={tmp_path}"]
    done = subprocess.run(
        [*command, "--dump-dom", report.as_uri()], capture_output=True, text=True, timeout=120
    )
    assert "<title>nbow: training report</title>" in done.stdout, done.stderr
    check(Page(done.stdout))
