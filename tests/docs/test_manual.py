"""Runs the manual's examples, and follows its links."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from mvcnn_cli.main import main
from mvcnn_runtime.run_files import numbered
from tests.cli.servers import serving, steady_clients, wait_until
from zoo import registry

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^(<!-- needs: .*? -->\n)?```(python|sh)\n(.*?)^```$", re.M | re.S)


def examples(page):
    found = EXAMPLE.findall(page.read_text("utf-8"))
    return [(language, code) for needs, language, code in found if not needs]


@pytest.fixture
def tickets(page):
    """Few, since training takes time for each. Two pages' examples need more than a hundred."""
    every = pd.read_csv(ROOT / "examples" / "tickets.csv")
    needs_every = page.name in ("evaluation.md", "tutorial.md")
    return every if needs_every else every.groupby("label").head(8)


@pytest.fixture
def readers_folder(tickets, tmp_path, monkeypatch):
    """With the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(registry, "ENTRIES", dict(registry.ENTRIES))
    shutil.copytree(ROOT / "examples", "examples")
    tickets.to_csv("tickets.csv", index=False)
    sheet = {"subject": "Help", "body": tickets.text, "team": tickets.label}
    pd.DataFrame(sheet).to_excel("tickets.xlsx")
    Path("articles").mkdir()
    for name in ("reviews.txt", "articles/first.txt"):
        Path(name).write_text("\n".join(tickets.text), "utf-8")
    words = sorted(set(" ".join(tickets.text).lower().split()))
    pd.DataFrame(np.random.default_rng(0).normal(size=(len(words), 50)), words).to_csv(
        "glove.6B.50d.txt", sep=" ", header=False
    )


def fill_in_labels(path):
    """As the reader does in a spreadsheet, leaving some rows empty."""
    rows = pd.read_csv(path, dtype=str)
    rows.loc[rows.text.str.contains("parcel|package|box|driver|lorry"), "label"] = "delivery"
    rows.loc[rows.text.str.contains("pay|paid|money|bill|debit|voucher"), "label"] = "billing"
    rows.to_csv(path, index=False)


class Shell:
    """Runs a page's commands. A server that one starts is under load until the page ends."""

    def __init__(self, servers):
        self.servers, self.server, self.answers = servers, None, []

    def run(self, command):
        if command.startswith(("pip install", "pytest")):  # which got us here
            return
        if command.startswith("mvcnn serve "):  # on a free port, in place of 8501
            model, *flags = shlex.split(command.removesuffix("&"))[2:]
            self.server = self.servers.enter_context(serving(model, Path("log"), *flags))
            path = self.server.wait_for(r"/v1/models/\w+")[0]
            self.answers = self.servers.enter_context(
                steady_clients(self.server, f"{path}:predict")
            )
        elif command.startswith("mvcnn "):  # in this process, to spare TensorFlow's start
            assert main(shlex.split(command, comments=True)[1:]) == 0, command
            if command.startswith("mvcnn suggest "):
                fill_in_labels(command.split()[-1])
            if self.server and command.startswith(("mvcnn promote ", "mvcnn rollback ")):
                self.server.wait_for(f"Now serving version {max(numbered(Path('models')))}")
                count = len(self.answers)
                wait_until(lambda: len(self.answers) > count + 10)
        elif command.startswith("curl "):
            asking = shlex.split(command.replace(":8501/", f":{self.server.port}/"))
            expected = b'version="2"} 1' if command.endswith("/metrics") else b'"predictions"'
            assert expected in subprocess.check_output(asking)
        else:
            subprocess.run(command, shell=True, check=True)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
@pytest.mark.thorough
def test_examples_run(page, tickets, readers_folder):
    names = {"zoo": zoo, "texts": tickets.text.tolist(), "labels": tickets.label.tolist()}
    if page.name == "evaluation.md":
        names["model"] = zoo.build("max_tdnn", seed=0)
        names["model"].fit(names["texts"], names["labels"], epochs=3, verbose=0)
    with contextlib.ExitStack() as servers:
        shell = Shell(servers)
        for language, code in examples(page):
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
                continue
            for command in re.split(" && |\n", code.replace("\\\n", "").strip()):
                shell.run(command)
    assert {status for status, _ in shell.answers} <= {200}
    if page.name == "tutorial.md":
        is_renamed = ["account" in classes for _, classes in shell.answers]
        assert not is_renamed[0] and any(is_renamed) and not is_renamed[-1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in slugs, f"{path}#{anchor}"
