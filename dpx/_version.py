"""The version of dpx."""

__version__ = "0.2.0"
