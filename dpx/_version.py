"""The version of dpx."""

__version__ = "0.1.0"
