"""The `mvcnn` command. Only a command's own module imports TensorFlow."""
