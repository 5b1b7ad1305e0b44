"""A network with public parts and one forward pass, and its folded form, which predicts."""

from mvcnn_tf.network.folding import Folded, fold
from mvcnn_tf.network.network import Network
from mvcnn_tf.network.parts import DropoutRates, Parts
from mvcnn_tf.network.precomputing import precomputed
from mvcnn_tf.network.predictor import Predictor

__all__ = ["DropoutRates", "Folded", "Network", "Parts", "Predictor", "fold", "precomputed"]
