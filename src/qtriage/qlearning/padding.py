"""Arrays of a round length, so that folds, shards and trials share a compilation."""

import math

import numpy as np

from qtriage.qlearning.states import EncodedRows

LEAST_ROWS = 512
_LEAST_ENTRIES = 1024
_ALIGNMENT = 64
"""JAX uses an array that starts at a multiple of this many bytes in place, and copies others."""


def padded_size(size: int, least: int) -> int:
    """The next power of two."""
    return max(least, 1 << (size - 1).bit_length())


def padded(array: np.ndarray, least: int) -> np.ndarray:
    """With zeros at the end, and laid out row by row."""
    shape = padded_size(len(array), least), *array.shape[1:]
    if shape == array.shape and array.flags.c_contiguous:
        return array
    size = math.prod(shape) * array.itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    result = memory[start : start + size].view(array.dtype).reshape(shape)
    # A matrix comes column by column, and is transposed far more quickly in blocks.
    block = LEAST_ROWS if array.ndim > 1 else len(result)
    for first in range(0, len(array), block):
        part = array[first : first + block]
        result[first : first + len(part)] = part
    return result


def padded_rows(rows: EncodedRows) -> EncodedRows:
    """Rows that are padded already are not copied again."""
    dense = padded(rows.dense, LEAST_ROWS)
    starts = np.pad(rows.starts, (0, len(dense) - len(rows.dense)), mode="edge")
    return EncodedRows(
        dense, starts, padded(rows.indices, _LEAST_ENTRIES), padded(rows.values, _LEAST_ENTRIES)
    )
