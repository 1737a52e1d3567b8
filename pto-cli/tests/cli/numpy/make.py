"""Writes the .npy files beside this script. The tests take NumPy as their oracle."""

import pathlib

import numpy as np

here = pathlib.Path(__file__).parent
numbers = np.arange(1, 25).reshape(2, 3, 4)
for dtype in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]:
    np.save(here / f"{dtype}.npy", numbers.astype(dtype))
    np.save(here / f"{dtype}-doubled.npy", (2 * numbers).astype(dtype))
np.save(here / "fortran.npy", np.asfortranarray(numbers.astype("f4")))
np.save(here / "big-endian.npy", numbers.astype(">f4"))
np.save(here / "bf16-bits.npy", (numbers.astype("f4").view("u4") >> 16).astype("u2").view("V2"))
np.save(here / "records.npy", np.zeros(2, dtype=[("x", "f4")]))
np.save(here / "objects.npy", np.array([None, 1]))
np.save(here / "stacked.npy", np.stack([2 * numbers, 2 * numbers]).astype("f4"))
with open(here / "version-2.npy", "wb") as file:
    np.lib.format.write_array(file, numbers.astype("f4"), version=(2, 0))
np.savez(here / "archive.npz", x=numbers.astype("f4"))
