"""Fits the special functions: `python fit.py > src/ops/special/coefficients.rs`. Needs mpmath.

Each series interpolates its function at Chebyshev points, and ends where its terms no longer count in f64.
"""

import textwrap
from collections.abc import Callable
from typing import Any

from mpmath import mp  # type: ignore

mp.dps = 60
Real = Any
Curve = Callable[[Real], Real]
POINTS = 64


def of_square(curve: Curve) -> Curve:
    return lambda square: curve(mp.sqrt(square))


def of_inverse(curve: Curve, power: int = 1) -> Curve:
    return lambda inverse: curve(1 / mp.root(inverse, power))


def hankel(order: int, x: Real) -> Real:
    """P + iQ, the slowly varying factor of J + iY."""
    return mp.hankel1(order, x) * mp.sqrt(mp.pi * x / 2) * mp.expj((2 * order + 1) * mp.pi / 4 - x)


def fresnel(x: Real) -> Real:
    """g + if, the slowly varying factor of what the integrals lack of their limit."""
    return mp.mpc(0.5 - mp.fresnelc(x), 0.5 - mp.fresnels(x)) * mp.expjpi(-x * x / 2)


def dawson(x: Real) -> Real:
    return mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x)


def quantile_ratio(log_s: Real) -> Real:
    s = mp.exp(log_s)
    return mp.findroot(lambda z: mp.log(mp.ncdf(-z)) + s * s / 2, s) / s


def scaled_ei(x: Real) -> Real:
    return x * mp.exp(-x) * mp.ei(x)


def y_regular(order: int, x: Real) -> Real:
    return (mp.bessely(order, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(order, x) - order / x)) / x**order


SERIES: dict[str, tuple[str, float, float, Curve]] = {
    "I0_NEAR": ("`(x + 2) exp(-x) I0(x)` of `x`", 0, 8, lambda x: (x + 2) * mp.exp(-x) * mp.besseli(0, x)),
    "I0_FAR": (
        "`sqrt(x) exp(-x) I0(x)` of `1 / x`",
        0,
        1 / 8,
        of_inverse(lambda x: mp.sqrt(x) * mp.exp(-x) * mp.besseli(0, x)),
    ),
    "K0_NEAR": (
        "`K0(x) + log(x / 2) I0(x)` of `x^2`",
        0,
        4,
        of_square(lambda x: mp.besselk(0, x) + mp.log(x / 2) * mp.besseli(0, x)),
    ),
    "K0_FAR": (
        "`sqrt(x) exp(x) K0(x)` of `1 / x`",
        0,
        1 / 2,
        of_inverse(lambda x: mp.sqrt(x) * mp.exp(x) * mp.besselk(0, x)),
    ),
    "K1_NEAR": (
        "`x (K1(x) - log(x / 2) I1(x))` of `x^2`",
        0,
        4,
        of_square(lambda x: x * (mp.besselk(1, x) - mp.log(x / 2) * mp.besseli(1, x))),
    ),
    "K1_FAR": (
        "`sqrt(x) exp(x) K1(x)` of `1 / x`",
        0,
        1 / 2,
        of_inverse(lambda x: mp.sqrt(x) * mp.exp(x) * mp.besselk(1, x)),
    ),
    "J0_NEAR": ("`J0(x)` of `x^2`", 0, 25, of_square(mp.j0)),
    "J1_NEAR": ("`J1(x) / x` of `x^2`", 0, 25, of_square(lambda x: mp.j1(x) / x)),
    "Y0_NEAR": ("`Y0(x) - 2 / pi log(x) J0(x)` of `x^2`", 0, 25, of_square(lambda x: y_regular(0, x))),
    "Y1_NEAR": (
        "`(Y1(x) - 2 / pi (log(x) J1(x) - 1 / x)) / x` of `x^2`",
        0,
        25,
        of_square(lambda x: y_regular(1, x)),
    ),
    "HANKEL_P0": ("`P0(x)` of `1 / x^2`", 0, 1 / 25, of_inverse(lambda x: hankel(0, x).real, 2)),
    "HANKEL_Q0": ("`x Q0(x)` of `1 / x^2`", 0, 1 / 25, of_inverse(lambda x: x * hankel(0, x).imag, 2)),
    "HANKEL_P1": ("`P1(x)` of `1 / x^2`", 0, 1 / 25, of_inverse(lambda x: hankel(1, x).real, 2)),
    "HANKEL_Q1": ("`x Q1(x)` of `1 / x^2`", 0, 1 / 25, of_inverse(lambda x: x * hankel(1, x).imag, 2)),
    "QUANTILE_TAIL": ("`-ndtri(exp(-s^2 / 2)) / s` of `log(s)`", 0.7, 3.66, quantile_ratio),
    "DAWSON_NEAR": ("`(x^2 + 1) D(x) / x` of `x`", 0, 6, lambda x: (x * x + 1) * dawson(x) / x),
    "DAWSON_FAR": ("`x D(x)` of `1 / x^2`", 0, 1 / 36, of_inverse(lambda x: x * dawson(x), 2)),
    "EI_NEAR": (
        "`exp(-x / 2) (Ei(x) - log(x) - gamma) / x` of `x`",
        0,
        6,
        lambda x: mp.exp(-x / 2) * (mp.ei(x) - mp.log(x) - mp.euler) / x,
    ),
    "EI_MIDDLE": ("`x exp(-x) Ei(x)` of `1 / x`", 1 / 40, 1 / 6, of_inverse(scaled_ei)),
    "EI_FAR": ("`x exp(-x) Ei(x)` of `1 / x`", 0, 1 / 40, of_inverse(scaled_ei)),
    "FRESNEL_COS": ("`C(x) / x` of `x^4`", 0, 1.75**4, of_square(of_square(lambda x: mp.fresnelc(x) / x))),
    "FRESNEL_SIN": (
        "`S(x) / x^3` of `x^4`",
        0,
        1.75**4,
        of_square(of_square(lambda x: mp.fresnels(x) / x**3)),
    ),
    "FRESNEL_F": ("`x f(x)` of `1 / x^4`", 0, 1.75**-4, of_inverse(lambda x: x * fresnel(x).imag, 4)),
    "FRESNEL_G": ("`x^3 g(x)` of `1 / x^4`", 0, 1.75**-4, of_inverse(lambda x: x**3 * fresnel(x).real, 4)),
    "DILOGARITHM": ("`Li2(x) / x` of `x`", -1, 0.5, lambda x: mp.polylog(2, x).real / x),
}


def chebyshev(low: float, high: float, curve: Curve) -> list[float]:
    angles = [mp.mpf(2 * point + 1) / (2 * POINTS) for point in range(POINTS)]
    values = [curve(low + (mp.mpf(high) - low) * (1 + mp.cospi(angle)) / 2) for angle in angles]
    terms = [
        2 * mp.fdot(values, [mp.cospi(degree * angle) for angle in angles]) / POINTS
        for degree in range(POINTS)
    ]
    terms[0] /= 2
    negligible = 2e-17 * max(map(abs, terms))
    length = 1 + max(degree for degree, term in enumerate(terms) if abs(term) > negligible)
    assert length < POINTS - 4, "the series has not converged"
    return [float(term) for term in terms[:length]]


def main() -> None:
    print("//! Written by `fit.py`.\n\nuse super::Series;")
    for name, (meaning, low, high, curve) in SERIES.items():
        terms = " ".join(f"{term!r}," for term in chebyshev(low, high, curve))
        print(f"\n/// {meaning}\n#[rustfmt::skip]")
        interval = f"low: {float(low)}, high: {float(high)}"
        print(f"pub(super) const {name}: Series = Series {{ {interval}, coefficients: &[")
        print(
            textwrap.fill(terms, 110, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
        )
        print("] };")


if __name__ == "__main__":
    main()
