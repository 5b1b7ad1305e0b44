"""The compiled kernel, with no TensorFlow, so that scripts/sanitize.sh can run these too."""
