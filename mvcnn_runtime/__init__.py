"""What answering needs without TensorFlow: the tokenizer, hashing and label decisions."""

from mvcnn_runtime.errors import InputError

__all__ = ["InputError"]
