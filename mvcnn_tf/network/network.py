"""The network: its parts, its one forward pass, and how it grows."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime.abstention import Abstention
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels
from mvcnn_tf.channels import piece_table
from mvcnn_tf.channels.loading import ChannelSet
from mvcnn_tf.channels.source import Sentences
from mvcnn_tf.layers import MultichannelEmbedding, WideConv2D
from mvcnn_tf.layers.masks import Mask
from mvcnn_tf.layers.word_pieces import WordPieces
from mvcnn_tf.network.chain import as_chain
from mvcnn_tf.network.head import Head
from mvcnn_tf.network.input_stage import InputStage
from mvcnn_tf.network.parts import DropoutRates, Parts
from mvcnn_tf.scopes import outside_strategy
from mvcnn_tf.seeding import derive_seed, new_layers
from mvcnn_tf.text.piece_vectors import PieceTable
from mvcnn_tf.text.tokenizer import Tokenizer, spelling_table
from mvcnn_tf.text.vocabulary import RESERVED, Vocabulary
from mvcnn_tf.text.word_list import WordBatch, WordList


class Network:
    """Words in, logits out: `input_stage`, then `encoder`, then `head`.

    It is no Keras layer, because Keras does not let a built layer replace its parts, and this
    one's tables and head are replaced by larger ones as it learns words and labels.

    Attributes:
        threshold: What a label's probability has to reach, if a text may have several.
        abstention: When a text gets no answer. It holds only for the weights that it was tuned on.
        unread_channels: Sources that will fill the tables, once a text says which words matter.
        takes_pieces: Whether training gives it the shipped word pieces of its texts' languages.
    """

    def __init__(
        self,
        embedding: MultichannelEmbedding,
        parts: Parts,
        tokenizer: Tokenizer,
        vocabulary: Vocabulary,
        dropout: DropoutRates,
        seed: int,
        unread_channels: ChannelSet | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.vocabulary = vocabulary
        self.labels = Labels()
        self.threshold = 0.5
        self.abstention: Abstention | None = None
        self.seed = seed
        self.unread_channels = unread_channels
        self.takes_pieces = False
        self._revision = 0
        self._revision_in_graphs: tf.Variable | None = None

        embedding.build()
        self.input_stage = InputStage(embedding, parts.spelling, parts.projection)
        self.encoder = parts.encoder
        # The mask ends inside the encoder. Unless told so, Keras warns that it has been lost.
        self.encoder.supports_masking, self.encoder.compute_mask = True, lambda inputs, mask: None
        self._chain = as_chain(self.encoder)

        self._make_dropout_layers(dropout)
        with new_layers(seed):
            self.head = Head(self.encoder.output_shape[-1], parts.linear_buckets, seed)

    def _make_dropout_layers(self, dropout: DropoutRates) -> None:
        # A projection hides its input's dimensions itself, once for each distinct word.
        self._projection_dropout = dropout.vectors if self.input_stage.projects else 0
        vector_rate = 0 if self.input_stage.projects else dropout.vectors
        with new_layers(self.seed):
            self._word_dropout = keras.layers.Dropout(dropout.words, name="word_dropout")
            self._vector_dropout = keras.layers.SpatialDropout1D(vector_rate, name="vector_dropout")
            self._sentence_dropout = keras.layers.Dropout(dropout.sentences, name="dropout")

    @contextlib.contextmanager
    def scaled_dropout(self, share: float) -> Iterator[None]:
        """Multiplies every rate of dropout by `share`, for the calls that are made in the block."""
        layers = (self._word_dropout, self._vector_dropout, self._sentence_dropout)
        projection, rates = self._projection_dropout, [layer.rate for layer in layers]
        self._projection_dropout *= share
        for layer in layers:
            layer.rate *= share
        try:
            yield
        finally:
            self._projection_dropout = projection
            for layer, rate in zip(layers, rates, strict=True):
                layer.rate = rate

    @property
    def revision(self) -> int:
        """Goes up when a part is replaced. `Trainer.refresh` has to follow that."""
        return self._revision

    @revision.setter
    def revision(self, value: int) -> None:
        self._revision = value
        if self._revision_in_graphs is not None:
            self._revision_in_graphs.assign(value)

    def assert_current(self) -> None:
        """Makes the graph that is being traced fail once parts of the network are replaced."""
        if tf.executing_eagerly():
            return
        if self._revision_in_graphs is None:
            with tf.init_scope():
                self._revision_in_graphs = outside_strategy(
                    lambda: tf.Variable(self.revision, trainable=False, dtype=tf.int64)
                )
        message = "The backbone has grown since this model first ran. Compile the model again."
        tf.Assert(tf.equal(self._revision_in_graphs, self.revision), [message])

    @property
    def layers(self) -> list[keras.layers.Layer]:
        """Their order is that of a saved optimizer's state, so it must not change."""
        stage, head = self.input_stage, self.head
        layers = [
            head.calibration,
            self._word_dropout,
            stage.projection,
            stage.spelling,
            self._vector_dropout,
            self.encoder,
            self._sentence_dropout,
            stage.embedding,
            head.dense,
            head.linear,
            stage.pieces,
        ]
        return [layer for layer in layers if layer is not None]

    @property
    def backbone_layers(self) -> list[keras.layers.Layer]:
        """All but the head's."""
        head = (self.head.calibration, self.head.dense, self.head.linear)
        return [layer for layer in self.layers if layer not in head]

    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        return [spelling_table(self.tokenizer.version), self.vocabulary.table]

    def named_variables(self) -> dict[str, keras.Variable]:
        """Every weight, under the name by which it is stored. These names must not change."""
        stage, head = self.input_stage, self.head
        weighted = [layer for layer in self.encoder.layers if layer.weights]
        owners = {
            "embedding": stage.embedding,
            "spelling": stage.spelling,
            "projection": stage.projection,
            "pieces": stage.pieces,
            **{f"encoder.{number}": layer for number, layer in enumerate(weighted)},
            "head": head.dense,
            "linear": head.linear,
            "calibration": head.calibration,
        }
        named = {}
        for owner, layer in owners.items():
            for weight in [] if layer is None else layer.weights:
                name = f"{owner}.{weight.name}"
                while name in named:  # a user's layer may hold several of one kind
                    name += "+"
                named[name] = weight
        return named

    def learned_variables(self) -> dict[str, keras.Variable]:
        """Returns those of `named_variables` that a training step changes."""
        learned = [weight for layer in self.layers for weight in layer.trainable_weights]
        if self.head.linear is not None:
            learned += self.head.linear.learned_weights
        names = {id(variable): name for name, variable in self.named_variables().items()}
        return {names[id(variable)]: variable for variable in learned}

    # The forward pass

    def word_list(self, words: tf.Tensor, pieces: PieceTable | None = None) -> WordList:
        """Gives the batches that this network takes. `words` are distinct, and start with "".

        A network that has no pieces may be lent some, whose sums its batches then carry.
        """
        spelled = self.input_stage.spelling is not None or self.head.most_buckets > 0
        if self.input_stage.pieces is not None:
            pieces = self.input_stage.pieces.pieces
        return WordList(words, self.vocabulary, spelled, self.tokenizer.clusters(words), pieces)

    def logits(self, batch: WordBatch, training: bool = False) -> tf.Tensor:
        """Calibrated logits, `[texts, classes]`."""
        return self.head.calibration(self.paths(batch, training))

    def paths(self, batch: WordBatch, training: bool = False) -> list[tf.Tensor]:
        """The convolutional path's logits, and then the linear path's if there is one."""
        rows = self.word_vectors(batch, drops_out=training)
        logits = self.convolutional_logits(rows, batch.places, training, drops_out=training)
        return [logits] if self.head.linear is None else [logits, self.head.linear(batch)]

    def word_vectors(self, batch: WordBatch, drops_out: bool = False) -> tf.Tensor:
        """A row for each of the batch's distinct words."""
        return self.input_stage.vectors(batch, self._projection_dropout if drops_out else 0)

    def convolutional_logits(
        self, rows: tf.Tensor, places: tf.Tensor, training: bool, drops_out: bool
    ) -> tf.Tensor:
        """For the texts whose word vectors are `rows[places]`."""
        assert self.head.dense is not None
        return self.head.dense(self.head_inputs(rows, places, training, drops_out))

    def head_inputs(
        self, rows: tf.Tensor, places: tf.Tensor, training: bool, drops_out: bool
    ) -> tf.Tensor:
        """The sentence vectors, after their own dropout."""
        sentences = self.sentence_vectors(rows, places, training, drops_out)
        return self._sentence_dropout(sentences, training=drops_out)

    def sentence_vectors(
        self, rows: tf.Tensor, places: tf.Tensor, training: bool = False, drops_out: bool = False
    ) -> tf.Tensor:
        """`drops_out` is about the recipe's dropout, and `training` about the encoder's own."""
        real = tf.not_equal(places, 0)
        if drops_out and self._word_dropout.rate:
            # A dropped word keeps its step, and takes padding's row of zeros.
            kept = self._word_dropout(tf.ones_like(places, rows.dtype), training=True) > 0
            rows, places = rows / (1 - self._word_dropout.rate), tf.where(kept, places, 0)
        if self.starts_on_distinct_words and not (drops_out and self._vector_dropout.rate):
            return self._encode_distinct_words(rows, places, Mask(real), training)
        vectors = self._vector_dropout(tf.gather(rows, places), training=drops_out)
        return self.encoder(vectors, mask=real, training=training)

    @property
    def starts_on_distinct_words(self) -> bool:
        """Whether the encoder's first layer saves work by taking each distinct word once."""
        first = self._chain[0].layer if self._chain else None
        return isinstance(first, WideConv2D) and first.gains_from_distinct_words

    def _encode_distinct_words(
        self, rows: tf.Tensor, places: tf.Tensor, mask: Mask, training: bool
    ) -> tf.Tensor:
        """A Keras model has no way to hand its first layer more than one tensor."""
        assert self._chain is not None
        x = self._chain[0].layer.call_on_distinct_words(rows, places, mask)
        for layer, takes_lengths, _ in self._chain[1:]:
            lengths = {"sentence_lengths": mask.lengths()} if takes_lengths else {}
            x = layer(x, training=training, **lengths)
        return x

    def probabilities(self, logits: tf.Tensor) -> tf.Tensor:
        activation = keras.activations.sigmoid if self.labels.multi else keras.activations.softmax
        return activation(logits)

    # Growing

    def learn_words(
        self,
        counts: Mapping[str, int],
        sentences: Sentences,
        limit: int,
        vector_range: float,
        match_scale: bool = False,
    ) -> list[str]:
        """Appends the new ones among the `limit` most frequent words, and reads any channels.

        A word that no channel gives a vector starts uniform in plus or minus `vector_range`, or
        with `match_scale` at the root mean square of the vectors that there are. Returns the words
        that start at random in this way.
        """
        if self.unread_channels is None and self.input_stage.spells_only_unknown_words:
            return []
        vocabulary = self.vocabulary.extended(list(counts)[:limit])
        tables: list[np.ndarray] = []
        if self.unread_channels is not None:
            words, tables = self.unread_channels.load(
                vocabulary.words, sentences, self.seed, self.tokenizer.version
            )
            vocabulary = vocabulary.extended(words)
        self.unread_channels = None
        return self._add_words(vocabulary, tables, vector_range, match_scale)

    def learn_pieces(self, sentences: Iterable[Sequence[str]]) -> None:
        """Adds the shipped pieces of the languages that these tokenized texts are in.

        The shipped English encoder, if it has not been trained since, gives way to one for them.
        """
        old = self.input_stage.pieces
        held = np.zeros(0, np.int32) if old is None else old.keys.numpy()
        if not self.takes_pieces or (pieces := piece_table.extended(held, sentences)) is None:
            return
        weights = self.encoder_weights()
        self.take_pieces(pieces.table.values.shape)
        assert self.input_stage.pieces is not None
        self.input_stage.pieces.fill(pieces)
        variables = self.named_variables()
        for name, values in (weights | piece_table.encoder_in_place_of(weights)).items():
            variables[name].assign(values)

    def encoder_weights(self) -> dict[str, np.ndarray]:
        """Returns all that lies between the tables' rows and the sentence vector."""
        owners, variables = ("projection.", "pieces.kernel", "encoder."), self.named_variables()
        return {name: x.numpy() for name, x in variables.items() if name.startswith(owners)}

    @property
    def piece_shape(self) -> list[int] | None:
        layer = self.input_stage.pieces
        return None if layer is None else [layer.rows, layer.dim]

    def take_pieces(self, shape: Sequence[int] | None) -> None:
        """Takes on an empty table of pieces, or with None drops it, unless it has that shape."""
        if self.piece_shape == (shape and list(shape)):
            return
        stage, (rows, dim) = self.input_stage, shape or (0, 0)
        if stage.projection is None or not self.head.most_buckets:
            raise InputError("Word pieces need a model with a projection and a linear path.")
        with new_layers(self.seed):
            width = stage.projection.dim
            stage.take_pieces(WordPieces(rows, dim, width, name="pieces") if rows else None)
        self.head.read_pieces(dim)
        self.revision += 1

    def take_tokenizer(self, version: int) -> None:
        """Changes to the rules that some stored weights were trained with."""
        if version != self.tokenizer.version:
            self.tokenizer = self.tokenizer.with_version(version)
            self.revision += 1

    def read_channels(self, vector_range: float) -> None:
        """Fills the tables with no text to go by, which only the shipped channels can do."""
        if self.unread_channels is None:
            return
        if not self.unread_channels.always_at_hand:
            raise InputError("The channels are read by the first fit or pretrain. Run one first.")
        self.learn_words({}, list, 0, vector_range)

    def _add_words(
        self,
        vocabulary: Vocabulary,
        given: Sequence[np.ndarray],
        vector_range: float,
        match_scale: bool,
    ) -> list[str]:
        """New rows are random, or `given` where that is not NaN."""
        added, embedding = (
            vocabulary.words[len(self.vocabulary.words) :],
            self.input_stage.embedding,
        )
        if not added:
            return []
        random = np.random.default_rng(derive_seed(self.seed, len(vocabulary)))
        rows, is_random = [], np.ones(len(added), bool)
        for channel, dim in enumerate(embedding.table_dims):
            spread = vector_range
            if match_scale:
                present = given[channel] if given else embedding.get_table(channel)[RESERVED:]
                spread = _matching_range(present) or vector_range
            vectors = (2 * random.random((len(added), dim), np.float32) - 1) * spread
            if given:
                is_missing = np.isnan(given[channel])
                vectors = np.where(is_missing, vectors, given[channel])
                is_random &= is_missing[:, 0]
            rows.append(vectors)
        self.vocabulary, self.input_stage.embedding = vocabulary, embedding.extended(rows)
        self.revision += 1
        return list(itertools.compress(added, is_random))

    def learn_labels(self, labels: Labels) -> None:
        """Takes on a list of labels that starts with the present ones, which keep their weights."""
        before, self.labels = self.labels, labels
        if len(labels) > len(before):
            self.head.grow(len(labels))
        if (len(labels), labels.multi) != (len(before), before.multi):
            self.revision += 1

    def take_labels(self, labels: Labels, buckets: int | None = None) -> None:
        """Takes on any list of labels. The head starts afresh if its shape has to change."""
        before, self.labels = self.labels, labels
        has_other_head = (len(labels), buckets) != (len(before), self.head.buckets)
        if has_other_head:
            self.head.start_afresh(len(labels), buckets)
        if has_other_head or labels.multi != before.multi:
            self.revision += 1

    def take_tables(
        self,
        embedding: MultichannelEmbedding,
        vocabulary: Vocabulary,
        unread_channels: ChannelSet | None,
        dropout: DropoutRates,
    ) -> None:
        """Takes on built tables of any kind, whose vectors are as wide as the present ones."""
        self.input_stage.embedding, self.vocabulary = embedding, vocabulary
        self.unread_channels = unread_channels
        self._make_dropout_layers(dropout)
        self.revision += 1

    def take_words(self, words: Iterable[str]) -> None:
        """Takes on any vocabulary, for stored vectors. The tables start afresh if it differs."""
        vocabulary, stage = Vocabulary(words), self.input_stage
        self.unread_channels = None
        if vocabulary.words != self.vocabulary.words:
            self.vocabulary, stage.embedding = vocabulary, stage.embedding.resized(len(vocabulary))
            self.revision += 1


def _matching_range(vectors: np.ndarray) -> float:
    """Values uniform in plus or minus this are as large as those of `vectors`; 0 if it has none."""
    known = vectors[~np.isnan(vectors)]
    return float(np.sqrt(3 * np.square(known).mean())) if known.size else 0.0
