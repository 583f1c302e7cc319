"""Fits the crate's polynomials: `python fit.py > src/coefficients.rs && cargo fmt`. Needs mpmath.

Each is the shortest whose error, relative to the function that it is part of, meets a tolerance. A fit is
minimax by Lawson's reweighted least squares. Coefficients are rounded one at a time, lowest first, and
the rest are fitted again to make up for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from mpmath import mp  # type: ignore

mp.dps = 90
Real = Any
Curve = Callable[[Real], Real]
F32, F64 = 24, 53
POINTS = 160
ROUNDS = 25


@dataclass
class Problem:
    """Find P so that `weight * (P - target)` is small from `low` to `high`."""

    target: Curve
    weight: Curve
    low: float
    high: float

    def nodes(self) -> list[Real]:
        middle, radius = mp.mpf(self.high + self.low) / 2, mp.mpf(self.high - self.low) / 2
        return [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * POINTS)) for i in range(POINTS)]


def residuals(columns: Sequence[list[Real]], values: list[Real], solution: Sequence[Real]) -> list[Real]:
    return [value - mp.fdot(row, solution) for value, row in zip(values, zip(*columns))]


def least_squares(columns: Sequence[list[Real]], values: list[Real], emphasis: list[Real]) -> list[Real]:
    weighted = [[e * entry for e, entry in zip(emphasis, column)] for column in columns]
    gram = mp.matrix([[mp.fdot(left, right) for right in columns] for left in weighted])
    return list(mp.lu_solve(gram, mp.matrix([mp.fdot(left, values) for left in weighted])))


def reweigh(emphasis: list[Real], errors: list[Real]) -> list[Real]:
    worst = max(map(abs, errors))
    return [e * abs(error) / worst for e, error in zip(emphasis, errors)]


def polynomial(problem: Problem, digits: int, tolerance: Real) -> tuple[list[Real], Real]:
    nodes = problem.nodes()
    weights = [abs(problem.weight(x)) for x in nodes]
    goal = [w * problem.target(x) for w, x in zip(weights, nodes)]
    for length in count(1):
        columns = [[w * x**power for w, x in zip(weights, nodes)] for power in range(length)]
        emphasis = [mp.one] * POINTS
        for _ in range(ROUNDS):
            errors = residuals(columns, goal, least_squares(columns, goal, emphasis))
            if max(map(abs, errors)) > 10 * tolerance:
                break
            emphasis = reweigh(emphasis, errors)
        else:
            errors, coefficients = goal, []
            for power in range(length):
                lowest = least_squares(columns[power:], errors, emphasis)[0]
                coefficients.append(mp.fadd(lowest, 0, prec=digits))
                errors = residuals([columns[power]], errors, coefficients[-1:])
            if (worst := max(map(abs, errors))) <= tolerance:
                return coefficients, worst
    raise AssertionError("unreachable")


def rational(problem: Problem, above: int, below: int) -> tuple[list[Real], list[Real], Real]:
    """P / Q with both constant terms 1. The equations are made linear by dividing by the previous Q."""
    nodes = problem.nodes()
    goal = [problem.target(x) for x in nodes]
    emphasis, p, q = [mp.one] * POINTS, [mp.one], [mp.one]
    for step in range(2 * ROUNDS):
        weights = [problem.weight(x) / evaluate(q, x) for x in nodes]
        columns = [[w * x**k for w, x in zip(weights, nodes)] for k in range(1, above + 1)]
        columns += [[-w * y * x**k for w, x, y in zip(weights, nodes, goal)] for k in range(1, below + 1)]
        solution = least_squares(columns, [w * (y - 1) for w, y in zip(weights, goal)], emphasis)
        p, q = [mp.one, *solution[:above]], [mp.one, *solution[above:]]
        errors = [problem.weight(x) * (evaluate(p, x) / evaluate(q, x) - y) for x, y in zip(nodes, goal)]
        if step > 4:
            emphasis = reweigh(emphasis, errors)
    return p, q, max(map(abs, errors))


def evaluate(coefficients: list[Real], x: Real) -> Real:
    return mp.fsum(c * x**power for power, c in enumerate(coefficients))


def remainder(whole: Curve, head: Curve, factor: Curve, low: float, high: float) -> Problem:
    """`whole = head + factor * P`, to a relative error."""
    return Problem(lambda x: (whole(x) - head(x)) / factor(x), lambda x: factor(x) / whole(x), low, high)


def in_square(whole: Curve, head: Curve, power: int, limit: float) -> Problem:
    """`whole(x) = head(x) + x^power * P(x^2)` for `|x| <= limit`."""
    root = mp.sqrt
    return remainder(
        lambda z: whole(root(z)), lambda z: head(root(z)), lambda z: root(z) ** power, 0, limit**2
    )


def odd(whole: Curve, limit: float) -> Problem:
    return in_square(whole, lambda x: x, 3, limit)


def erfcx(x: Real) -> Real:
    return mp.erfc(x) * mp.exp(x * x)


def erf_tail(limit: float) -> Problem:
    def root(u: Real) -> Real:
        return mp.root(mp.erfc(1 + u), 4)

    return Problem(root, lambda u: 4 * root(u) ** 3 / mp.erf(1 + u), 0, limit - 1)


def erfc_ratio() -> Problem:
    def whole(t: Real) -> Real:
        x = 4 * (1 + t) / (1 - t)
        return (1 + 2 * x) * erfcx(x)

    return remainder(whole, lambda _: 1, lambda t: (1 + t) / 2, -1, 0.75)


def listing(coefficients: list[Real], digits: int) -> str:
    """The shortest decimals that read back as the same numbers."""

    def shortest(c: Real) -> float:
        candidates = (float(f"{float(c):.{length}e}") for length in range(17))
        return next(x for x in candidates if mp.fadd(x, 0, prec=digits) == mp.fadd(c, 0, prec=digits))

    return "&[" + ", ".join(repr(shortest(c)) for c in coefficients) + "]"


def in_bits(error: Real) -> str:
    return f"2^{float(mp.log(error, 2)):.1f}"


def both(name: str, formula: str, tolerance: float, problem: Problem, wide: Problem | None = None) -> None:
    """The tolerance is in units of the format's rounding error."""
    (single, first), (double, second) = (
        polynomial(each, digits, mp.ldexp(tolerance, -digits))
        for each, digits in [(problem, F32), (wide or problem, F64)]
    )
    print(f"\n/// `{formula}`, to {in_bits(first)} and {in_bits(second)}.")
    print(f"pub const {name}: ByFormat = [{listing(single, F32)}, {listing(double, F64)}];")


def one(name: str, formula: str, digits: int, bits: float, problem: Problem) -> None:
    coefficients, error = polynomial(problem, digits, mp.mpf(2) ** -bits)
    print(f"\n/// `{formula}`, to {in_bits(error)}.")
    print(f"pub const {name}: &[f64] = {listing(coefficients, digits)};")


def main() -> None:
    print("//! Written by `fit.py`. Coefficients start at the constant term, and errors are relative.\n")
    print("#![allow(clippy::approx_constant)]\n\n/// For `F32`, then for `F64`.")
    print("pub type ByFormat = [&'static [f64]; 2];")

    half_ln2, quarter_turn, log_ratio = 0.3467, 0.7855, 0.1716
    exp = remainder(mp.exp, lambda r: 1 + r, lambda r: r * r, -half_ln2, half_ln2)
    both("EXP", "exp(r) = 1 + r + r² P(r)", 0.15, exp)
    expm1 = remainder(mp.expm1, lambda r: r, lambda r: r * r, -half_ln2, half_ln2)
    both("EXPM1", "expm1(r) = r + r² P(r)", 0.15, expm1)
    one(
        "EXP2_SHORT",
        "2^r = 1 + r P(r)",
        F64,
        27,
        remainder(lambda r: 2**r, lambda _: 1, lambda r: r, -0.5, 0.5),
    )
    both("TANH", "tanh(x) = x + x³ P(x²)", 0.7, odd(mp.tanh, 0.55))

    log = remainder(mp.log1p, lambda f: f, lambda f: f * f, -0.2929, 0.4143)
    one("LOG_SINGLE", "log(1 + f) = f + f² P(f)", F32, 26, log)
    log = in_square(lambda s: 2 * mp.atanh(s), lambda s: 2 * s, 3, log_ratio)
    one("LOG_DOUBLE", "2 atanh(s) = 2s + s³ P(s²)", F64, 56, log)
    log = in_square(lambda s: 2 * mp.atanh(s), lambda s: 2 * s + 2 * s**3 / 3, 5, log_ratio)
    one("LOG_LONG", "2 atanh(s) = 2s + 2s³/3 + s⁵ P(s²)", F64, 66, log)
    log = in_square(lambda s: 2 * mp.atanh(s) / mp.ln2, lambda _: 0, 1, log_ratio)
    one("LOG2_SHORT", "2 atanh(s) / log(2) = s P(s²)", F64, 34, log)
    one("CBRT", "cbrt(m) = P(m)", F32, 8, remainder(mp.cbrt, lambda _: 0, lambda _: 1, 0.35, 2.83))

    # In f32 the quotient by π/2 is rough, and the reduced angle a little larger.
    both("SIN", "sin(r) = r + r³ P(r²)", 0.15, odd(mp.sin, 0.83), odd(mp.sin, quarter_turn))
    cos = [in_square(mp.cos, lambda r: 1 - r * r / 2, 4, limit) for limit in (0.83, quarter_turn)]
    both("COS", "cos(r) = 1 - r²/2 + r⁴ P(r²)", 0.15, *cos)
    both("ASIN", "asin(x) = x + x³ P(x²)", 0.15, odd(mp.asin, 0.5))
    both("ATAN", "atan(x) = x + x³ P(x²)", 0.15, odd(mp.atan, 0.55))

    both("ERF_SMALL", "erf(x) = x + x P(x²)", 0.6, in_square(mp.erf, lambda x: x, 1, 1))
    both("ERF_LARGE", "erf(1 + u) = 1 - P(u)⁴", 0.3, erf_tail(3.95), erf_tail(5.95))
    formula = "(1 + 2x) exp(x²) erfc(x) = 1 + u P(2u - 1), u = x / (x + 4)"
    one("ERFC_DOUBLE", formula, F64, 56, erfc_ratio())
    p, q, error = rational(Problem(erfcx, lambda x: 1 / erfcx(x), 0, 10.1), 4, 5)
    print(f"\n/// `exp(x²) erfc(x) = P(x) / Q(x)`, to {in_bits(error)}.")
    print(f"pub const ERFC_SHORT: [&[f64]; 2] = [{listing(p, F64)}, {listing(q, F64)}];")

    bits = int(mp.fdiv(2**1169, mp.pi(prec=1300), prec=1300))
    words = ", ".join(f"{bits >> 64 * i & 2**64 - 1:#018x}" for i in range(19))
    print(f"\n/// `2^1168 * 2/π`, lowest word first.\npub const TWO_OVER_PI: [u64; 19] = [{words}];")


if __name__ == "__main__":
    main()
