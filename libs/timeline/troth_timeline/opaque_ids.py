"""Opaque ids. Neither an id nor its place in sorted order reveals what it stands for."""

import hmac
from binascii import hexlify

import numpy as np
import polars as pl
import pyarrow as pa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


def opaque_ids(count: int, secret: bytes, scope: str, first: int = 0) -> pl.Series:
    """`count` ids of 32 hex digits: the blocks of an AES-CTR stream, so no two are equal.

    `first` is how many ids of the scope come before these.
    """
    key = hmac.digest(secret, b"opaque ids\0" + scope.encode(), "sha256")
    stream = Cipher(algorithms.AES(key), modes.CTR(first.to_bytes(16))).encryptor()
    digits = hexlify(stream.update(bytes(16 * count)))
    offsets = np.arange(0, 32 * count + 1, 32, dtype=np.int64)
    return pl.Series(pa.LargeStringArray.from_buffers(count, *map(pa.py_buffer, (offsets, digits))))
