"""The one source of keys and secret draws: the operating system, unless a test supplies a seed."""

import random
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_supplied: list[random.Random] = []


def token(size: int) -> bytes:
    return _supplied[-1].randbytes(size) if _supplied else secrets.token_bytes(size)


def generator() -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(token(32)))


@contextmanager
def supplied(seed: int | str) -> Iterator[None]:
    """Inside this block, every thread's keys and samples follow from the seed. It is for tests, and keeps no secret."""
    _supplied.append(random.Random(seed))
    try:
        yield
    finally:
        _supplied.pop()
