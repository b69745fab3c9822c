"""A client of the HTTP service. It imports neither Numba, NumPy nor Polars."""

from bandwood.client.client import Client

__all__ = ["Client"]
