"""Makes `mvcnn_plus:general`, an encoder that has learned from several teachers at once."""
