"""The NumPy side of src/cases/tiles.rs and models.rs. Usage: tiles.py NAME ROWS COLS.

It reads the input from standard input, as raw `f32`. For each line after that it prints the seconds of one
call, and at the end it writes its result. Only `argsort` allocates, and each call works in whichever bands of rows are quickest.
"""

import sys
import time
from collections.abc import Callable

import ml_dtypes
import numpy as np

NAME: str = sys.argv[1]
ROWS: int = int(sys.argv[2])
COLS: int = int(sys.argv[3])
CALLS: int = 2 if NAME == "attention" else 20
# The input of attention is the queries, the keys and the values, one after another.
BANDED_ROWS: int = ROWS // 3 if NAME == "attention" else ROWS
RESULT_TYPES: dict[str, type] = {"quantise": np.int8, "fp8": ml_dtypes.float8_e4m3fn, "argsort": np.int64}

data: np.ndarray = np.frombuffer(sys.stdin.buffer.read(4 * ROWS * COLS), np.float32).reshape(ROWS, COLS).copy()
result: np.ndarray = np.empty((COLS, ROWS) if NAME == "transpose" else (BANDED_ROWS, COLS), RESULT_TYPES.get(NAME, np.float32))
scratch: np.ndarray = np.empty((BANDED_ROWS, BANDED_ROWS) if NAME == "attention" else data.shape, np.float32)


def softmax(rows: slice) -> None:
    x, y = data[rows], result[rows]
    np.subtract(x, x.max(axis=1, keepdims=True), out=y)
    np.exp(y, out=y)
    y /= y.sum(axis=1, keepdims=True)


def rms_norm(rows: slice) -> None:
    x, y = data[rows], result[rows]
    np.multiply(x, (1 / np.sqrt(np.vecdot(x, x) / COLS + 1e-6))[:, None], out=y)
    y *= data[0]


def quantise(rows: slice) -> None:
    x = data[rows]
    y = scratch[: len(x)]
    np.multiply(x, 127 / np.abs(x, out=y).max(axis=1, keepdims=True), out=y)
    np.copyto(result[rows], np.rint(y, out=y), casting="unsafe")


def transpose(rows: slice) -> None:
    np.copyto(result[:, rows], data[rows].T)


def fp8(rows: slice) -> None:
    np.copyto(result[rows], data[rows], casting="unsafe")


def argsort(rows: slice) -> None:
    result[rows] = np.argsort(data[rows], axis=1)


def attention(rows: slice) -> None:
    queries, keys, values = np.split(data, 3)
    scores = scratch[: len(result[rows])]
    np.multiply(queries[rows], COLS**-0.5, out=result[rows])
    np.matmul(result[rows], keys.T, out=scores)
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    np.matmul(scores, values, out=result[rows])
    result[rows] /= scores.sum(axis=1, keepdims=True)


def seconds(work: Callable[[slice], None], band: int) -> float:
    def call() -> None:
        for first in range(0, BANDED_ROWS, band):
            work(slice(first, first + band))

    call()
    start: float = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS


best_band: int = min((8, 64, 256, BANDED_ROWS), key=lambda band: min(seconds(globals()[NAME], band) for _ in range(5)))
for _ in sys.stdin.buffer:
    print(seconds(globals()[NAME], best_band), flush=True)
sys.stdout.buffer.write(result.tobytes())
