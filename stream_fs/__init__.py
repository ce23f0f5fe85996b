"""Keeps an outcome's causal key features current over a stream of patient records."""

__version__ = "0.1.0"
