"""The compiled kernel, from UTF-8 bytes to probabilities. Start reading at `kernel.h`."""
