"""The table of models. A builder joins it with `@register`."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import keras

from mvcnn_runtime.errors import unknown_name
from mvcnn_tf.channels import Channel
from mvcnn_tf.layers import MultichannelEmbedding
from mvcnn_tf.network import Parts
from mvcnn_tf.training.recipe import Recipe

Builder = TypeVar("Builder", bound=Callable[[MultichannelEmbedding, Any], keras.Model | Parts])


@dataclass(frozen=True)
class Architecture:
    """The options of a builder. Each field is also an option of `zoo.build`.

    Attributes:
        dim: The width of a random channel, and the most that a pretrained one keeps by default.
    """

    dim: int

    CHANNEL_OPTIONS: ClassVar[tuple[str, ...]] = ("dim",)  # the fields that shape the tables
    MAY_BE_ZERO: ClassVar[tuple[str, ...]] = ()

    def arrange(self, channels: list[Channel]) -> list[Channel]:
        """The model's channels, given those that the user named."""
        return channels or [Channel("random")]


@dataclass(frozen=True)
class WideStart:
    """General weights that are one wide channel, which a learned map narrows to the model's `dim`.

    Attributes:
        source: A shipped channel.
        dim: How many of its dimensions the table keeps.
        spread: The root mean square of its values. The larger it is, the less a step changes them.
        recipe: The training settings that suit this start, in place of the entry's.
    """

    source: str
    dim: int
    spread: float
    recipe: Recipe


@dataclass(frozen=True)
class Entry:
    """A model of the zoo.

    Attributes:
        builder: Makes the encoder, from word vectors to a sentence vector, or `Parts` around one.
        paper: Who described the model.
        architecture: Its default options.
        recipe: Training settings that work.
        paper_recipe: The published ones, or None where a paper gives too few.
        tasks: The options that the paper sets differently for a task.
        general_channels: Its general weights, where those are only shipped channels.
        wide_start: Its general weights, where those are one channel that is too wide for it.
        general_recipe: What suits the encoder of its general weights, in place of `recipe`.
    """

    builder: Callable[[MultichannelEmbedding, Any], keras.Model | Parts]
    paper: str
    architecture: Architecture
    recipe: Recipe
    paper_recipe: Recipe | None = None
    tasks: Mapping[str, Architecture] = dataclasses.field(default_factory=dict)
    general_channels: tuple[str, ...] = ()
    wide_start: WideStart | None = None
    general_recipe: Recipe | None = None


ENTRIES: dict[str, Entry] = {}


def register(
    *,
    paper: str,
    architecture: Architecture,
    recipe: Recipe,
    paper_recipe: Recipe | None = None,
    tasks: Mapping[str, Architecture] | None = None,
    general_channels: tuple[str, ...] = (),
    wide_start: WideStart | None = None,
    general_recipe: Recipe | None = None,
) -> Callable[[Builder], Builder]:
    """Adds a builder to the zoo, under its own name. The arguments are those of `Entry`."""

    def add(builder: Builder) -> Builder:
        ENTRIES[builder.__name__] = Entry(
            builder,
            paper,
            architecture,
            recipe,
            paper_recipe,
            tasks or {},
            general_channels,
            wide_start,
            general_recipe,
        )
        return builder

    return add


def list_models() -> list[str]:
    """The names that `zoo.build` takes."""
    return sorted(ENTRIES)


def find(name: str) -> Entry:
    if name not in ENTRIES:
        raise unknown_name("model", name, list_models())
    return ENTRIES[name]


def word_vectors(embedding: MultichannelEmbedding) -> keras.KerasTensor:
    """An encoder's input: the channels side by side, `[batch, time, sum(dims)]`."""
    return keras.Input((None, sum(embedding.dims)), name="word_vectors")
