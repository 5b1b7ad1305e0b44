"""Shows what `fit` trains on, at the point where the examples become batches."""

from mvcnn_tf.training.trainer import Trainer


class Stopped(Exception):
    pass


def watch_training_data(monkeypatch, stop=False):
    """Returns a list that gains the data of each training. With `stop`, none is trained on."""
    seen, prepare = [], Trainer.prepare_steps

    def watched(trainer, data, settings):
        seen.append(data)
        if stop:
            raise Stopped
        prepare(trainer, data, settings)

    monkeypatch.setattr(Trainer, "prepare_steps", watched)
    return seen
