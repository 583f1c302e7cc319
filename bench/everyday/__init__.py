"""The cases of `survey.py`, by class. The first four classes are the survey proper, and the rest widen it."""

from . import algebra, arrays, lanes, layers, other, products, science

CLASSES = {
    "products": products.CASES,
    "algebra": algebra.CASES,
    "lanes": lanes.CASES,
    "other": other.CASES,
    "more_algebra": algebra.MORE,
    "arrays": arrays.CASES,
    "science": science.CASES,
    "layers": layers.CASES,
}
