"""The two reasons for which a model has to answer through TensorFlow instead."""

from mvcnn_runtime.errors import InputError


class NoKernel(InputError):
    """The package was installed without its compiled kernel."""


class UnsupportedModel(InputError):
    """The model does something for which the kernel has no operation."""
