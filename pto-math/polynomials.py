"""Prints the coefficients in src/estimates.rs, each with its greatest relative error. It needs NumPy."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial


def fit(name: str, function: Callable[[float], float], low: float, high: float, terms: int) -> None:
    """Interpolates at Chebyshev's nodes, which comes close to the least possible error."""
    exact: np.vectorize = np.vectorize(function)
    series: Polynomial = Chebyshev.interpolate(exact, terms - 1, [low, high]).convert(kind=Polynomial)
    points: np.ndarray = np.linspace(low, high, 10_000)
    error: float = np.abs(series(points) / exact(points) - 1).max()
    print(f"{name}, within {error:.1e}: {series.coef.tolist()}")


def taylor(term: Callable[[int], float]) -> Callable[[float], float]:
    """A power series, for functions whose closed form cancels near 0."""
    return lambda x: math.fsum(term(n) * x**n for n in range(30))


def erf_over_x(t: float) -> float:
    x: float = math.sqrt(8 * (t + 1))
    return math.erf(x) / x if x > 0 else 2 / math.sqrt(math.pi)


LN_2: float = math.log(2)
fit("EXP", taylor(lambda n: 1 / math.factorial(n + 2)), -LN_2 / 2, LN_2 / 2, 6)
fit("EXP2", taylor(lambda n: LN_2 ** (n + 1) / math.factorial(n + 1)), -0.5, 0.5, 8)
fit("LN", taylor(lambda n: 2 / (2 * n + 1)), 0, (3 - math.sqrt(8)) ** 2, 5)
fit("ERF", erf_over_x, -1, 1, 22)
fit("SIN_TAIL", taylor(lambda n: -((-1) ** n) / math.factorial(2 * n + 3)), 0, 0.64, 4)
fit("COS_TAIL", taylor(lambda n: (-1) ** n / math.factorial(2 * n + 4)), 0, 0.64, 3)
