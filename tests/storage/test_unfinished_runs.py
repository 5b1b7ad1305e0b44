"""`--resume` goes on with the settings that the run stored, whatever the defaults are now."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from mvcnn_cli.main import main
from mvcnn_tf import load_model
from tests.fixtures import write_pretraining, write_runs
from tests.fixtures.write_unfinished import command, history, stop_after
from zoo import registry

RELEASED = Path(__file__).parents[1] / "fixtures" / "f009bf9"


@pytest.mark.thorough
def test_the_last_releases_run_ends_as_it_would_have(tmp_path, capsys):
    """That release's `mvcnn` had other channels, another recipe and another tokenizer."""
    shutil.copytree(RELEASED / "unfinished", tmp_path / "unfinished")
    assert main([*command(tmp_path, learning_rate=0.5), "--resume"]) == 2
    assert "the settings changed" in capsys.readouterr().err

    assert main([*command(tmp_path), "--resume"]) == 0
    assert "after 1 epochs" in capsys.readouterr().err
    expected = json.loads((RELEASED / "unfinished.json").read_text("utf-8"))
    for name in ("loss", "val_loss"):
        assert history(tmp_path)[name] == pytest.approx(expected[name], abs=1e-5)
    assert load_model(tmp_path / "unfinished").recipe.optimizer == "adam"


def test_a_default_may_change_during_a_run_but_a_flag_may_not(tmp_path, monkeypatch, capsys):
    arguments = [*command(tmp_path, random_channels=1), "--weights", "none"]
    stop_after(arguments, epochs=1)
    assert main([*arguments, "--recipe", "paper", "--set", "pretrain_epochs=0", "--resume"]) == 2
    assert "the settings changed" in capsys.readouterr().err

    entry = registry.find("mvcnn")
    later = dataclasses.replace(
        entry,
        recipe=dataclasses.replace(entry.recipe, learning_rate=0.5),
        architecture=dataclasses.replace(entry.architecture, k_top=1),
    )
    monkeypatch.setitem(registry.ENTRIES, "mvcnn", later)
    stop_after([*arguments, "--resume"], epochs=0)
    assert "after 1 epochs" in capsys.readouterr().err


@pytest.mark.thorough
@pytest.mark.parametrize("release", ["40d1bf7", "format-5"])
def test_a_run_keeps_the_schedule_and_the_split_that_it_began_with(release, tmp_path, capsys):
    shutil.copytree(RELEASED.with_name(release) / "unfinished", tmp_path / "unfinished")
    assert main([*write_runs.command(tmp_path), "--resume"]) == 0
    assert "after 1 epochs" in capsys.readouterr().err
    expected = json.loads((RELEASED.with_name(release) / "unfinished.json").read_text("utf-8"))
    assert history(tmp_path)["loss"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("name", write_pretraining.MODELS)
def test_pretraining_keeps_its_objective_even_if_it_is_stopped_again(name, tmp_path):
    release = RELEASED.with_name("40d1bf7")
    checkpoint = shutil.copy(release / f"pretraining_{name}.npz", tmp_path)
    write_pretraining.stop_after_a_block(name, checkpoint)
    expected = json.loads((release / "pretraining.json").read_text("utf-8"))[name]
    assert_allclose(write_pretraining.pretrained(name, checkpoint), expected, atol=1e-6)
