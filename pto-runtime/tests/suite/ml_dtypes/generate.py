"""Writes the files beside this script, which `narrow.rs` compares with. Made with ml_dtypes 0.7.0.

For each type, `NAME.npy` has every code as `np.save` writes it, and `NAME_values.npy` their values.
`NAME_inputs.npy` has the floats at which rounding changes, and `NAME_rounded.npy` their codes.
"""

from pathlib import Path

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

HERE: Path = Path(__file__).parent
TYPES: dict[str, tuple[type, int]] = {
    "e4m3": (ml_dtypes.float8_e4m3fn, 256),
    "e5m2": (ml_dtypes.float8_e5m2, 256),
    "e8m0": (ml_dtypes.float8_e8m0fnu, 256),
    "e2m1": (ml_dtypes.float4_e2m1fn, 16),
    "int4": (ml_dtypes.int4, 16),
}


def boundaries(finite: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each number, each midpoint with its two neighbours, and some that overflow."""
    middle: NDArray[np.float32] = (finite[:-1] + finite[1:]) / 2
    beyond: NDArray[np.float32] = np.array([finite[-1] * 1.5, 3e38, np.inf], np.float32)
    return np.concatenate(
        [finite, middle, np.nextafter(middle, -np.inf), np.nextafter(middle, np.inf), beyond, -beyond]
    )


def main() -> None:
    for name, (dtype, count) in TYPES.items():
        codes: NDArray[np.generic] = np.arange(count, dtype=np.uint8).view(dtype)
        values: NDArray[np.float32] = codes.astype(np.float32)
        np.save(HERE / f"{name}_values.npy", values)
        if count == 256:
            np.save(HERE / f"{name}.npy", codes)
        # Nothing converts to e8m0, and ml_dtypes truncates to int4.
        if name in ("e8m0", "int4"):
            continue
        finite: NDArray[np.float32] = np.unique(values[np.isfinite(values)])
        inputs: NDArray[np.float32] = boundaries(finite)
        # ml_dtypes does not saturate.
        rounded: NDArray[np.generic] = np.clip(inputs, finite[0], finite[-1]).astype(dtype)
        np.save(HERE / f"{name}_inputs.npy", inputs)
        np.save(HERE / f"{name}_rounded.npy", rounded.view(np.uint8))


if __name__ == "__main__":
    main()
