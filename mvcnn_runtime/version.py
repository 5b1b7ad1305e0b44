"""The version of both packages. `setup.py` reads it from here."""

VERSION = "0.2.0"
