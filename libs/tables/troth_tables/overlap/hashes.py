"""Keyed 64-bit hashes of whole columns, the same in every release.

A text's hash is its AES CBC-MAC with its length as the first block, which makes the encoding
prefix-free, as that MAC requires. One cipher call takes a block of every row.
"""

import hashlib
from typing import Any

import numpy as np
import polars as pl
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
_LONG = 256
"""Past this many bytes, one BLAKE2b call for each text is the faster way."""
_ROWS_AT_ONCE = 1 << 16


def mixed(words: Hashes) -> Hashes:
    """SplitMix64's finaliser: a fast bijection with no key, for folding columns into one."""
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ words >> 31)


def leading_bits(numbers: NDArray[Any]) -> Hashes:
    """Each number rounded to about ten digits, since saving a file again changes the last few."""
    bits = (numbers.astype(np.float64) + 0.0).view(np.uint64)  # adding turns -0.0 into 0.0
    return np.asarray((bits + (1 << 19)) >> 20)


class Hasher:
    def __init__(self, key: bytes) -> None:
        if len(key) < 16:
            raise ValueError("the overlap key needs at least 16 bytes")
        derived = {
            use: hashlib.blake2b(key, digest_size=16, person=use.encode()).digest()
            for use in ("id", "text", "long text", "pair")
        }
        self.key_id = derived["id"].hex()
        self._long_key = derived["long text"]
        self._ciphers = {
            use: Cipher(algorithms.AES(derived[use]), modes.ECB()).encryptor()
            for use in ("text", "pair")
        }

    def texts(self, cells: pl.Series) -> Hashes:
        starts = range(0, len(cells), _ROWS_AT_ONCE)
        return np.concatenate([self._texts(cells.slice(at, _ROWS_AT_ONCE)) for at in starts])

    def pairs(self, left: Hashes, right: Hashes) -> Hashes:
        return self._encrypt("pair", np.stack([left, right], axis=1))[:, 0].copy()

    def _encrypt(self, use: str, blocks: Hashes) -> Hashes:
        encrypted = self._ciphers[use].update(blocks.astype("<u8").tobytes())
        return np.frombuffer(encrypted, "<u8").reshape(-1, 2)

    def _texts(self, cells: pl.Series) -> Hashes:
        lengths = cells.str.len_bytes().to_numpy().astype(np.int64)
        starts = np.cumsum(lengths) - lengths
        joined = cells.str.join("").cast(pl.Binary).item()
        padded = np.frombuffer(joined + bytes(16), np.uint8)
        hashes = np.empty(len(cells), np.uint64)
        for length in np.flatnonzero(np.bincount(lengths[lengths <= _LONG])).tolist():
            rows = np.flatnonzero(lengths == length)
            texts = sliding_window_view(padded, -(-length // 16) * 16)[starts[rows]]
            texts[:, length:] = 0
            state = self._encrypt("text", np.array([[length, 0]], np.uint64))
            for at in range(0, length, 16):
                state = self._encrypt("text", state ^ texts[:, at : at + 16].view("<u8"))
            hashes[rows] = state[:, 0]
        for row in np.flatnonzero(lengths > _LONG):
            text = joined[starts[row] : starts[row] + lengths[row]]
            digest = hashlib.blake2b(text, key=self._long_key, digest_size=8).digest()
            hashes[row] = int.from_bytes(digest, "little")
        return hashes
