"""Gives the processor time of whole scripts, from start to exit, on XLA and on each of our back ends.

It counts every thread, so work in the background is not hidden. The disk cache is off.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

SIDES = {
    "XLA": {"WOOTZ_JAX": "0"},
    "LLVM": {"WOOTZ_JAX": "1", "WOOTZ_LLVM": "1"},
    "Wootz": {"WOOTZ_JAX": "1", "WOOTZ_LLVM": "0"},
}


def regression() -> Callable[[], None]:
    import numpyro
    from numpyro import distributions

    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 8)).astype(np.float32)
    labels = features @ rng.normal(size=8) + rng.logistic(size=500) > 0

    def model() -> None:
        scale = numpyro.sample("scale", distributions.HalfNormal(1.0))
        weights = numpyro.sample("weights", distributions.Normal(0.0, scale).expand([8]).to_event())
        with numpyro.plate("rows", len(labels)):
            numpyro.sample("labels", distributions.Bernoulli(logits=features @ weights), obs=labels)

    return model


def nuts() -> Any:
    import jax
    from numpyro.infer import MCMC, NUTS

    sampler = MCMC(NUTS(regression()), num_warmup=500, num_samples=1000, progress_bar=False)
    sampler.run(jax.random.key(0))
    return sampler.get_samples()


def svi() -> Any:
    import jax
    from numpyro import optim
    from numpyro.infer import SVI, Trace_ELBO, autoguide

    model = regression()
    fit = SVI(model, autoguide.AutoNormal(model), optim.Adam(0.01), Trace_ELBO())
    return fit.run(jax.random.key(0), 2000, progress_bar=False).params


def eager() -> Any:
    """Looks at tables of a few sizes, as one does in a notebook."""
    import jax
    import jax.numpy as jnp

    found = []
    for rows in (100, 250, 1000):
        table = jax.random.normal(jax.random.key(rows), (rows, 12))
        scaled = (table - table.mean(0)) / table.std(0)
        covariance = scaled.T @ scaled / rows
        fitted = jnp.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
        residuals = scaled[:, 0] - scaled[:, 1:] @ fitted
        ranked = scaled[jnp.argsort(residuals)[:10]]
        counts, _ = jnp.histogram(residuals, 20)
        spectrum = jnp.abs(jnp.fft.rfft(jnp.cumsum(residuals)))
        found.append((ranked, counts, spectrum, jnp.median(table, 0), jax.nn.softmax(table).argmax(1)))
    return found


SCRIPTS = {script.__name__: script for script in (nuts, svi, eager)}


def compilations_of(script: Callable[[], Any]) -> list[float]:
    import jax

    seconds: list[float] = []

    def note(event: str, duration_secs: float, **_: Any) -> None:
        if event.endswith("/backend_compile_duration"):
            seconds.append(duration_secs)

    jax.monitoring.register_event_duration_secs_listener(note)
    jax.block_until_ready(script())
    return seconds


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(name: str, side: str) -> tuple[float, float, int]:
    """A process's processor seconds, the seconds that it waited for compilations, and their number."""
    before = processor_seconds()
    env = os.environ | {"JAX_PLATFORMS": "cpu", "WOOTZ_CACHE": "0"} | SIDES[side]
    compilations = json.loads(subprocess.check_output([sys.executable, __file__, "--worker", name], env=env))
    return processor_seconds() - before, sum(compilations), len(compilations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="processes for each script and side")
    parser.add_argument("--worker", choices=SCRIPTS, help=argparse.SUPPRESS)
    opts = parser.parse_args()
    if opts.worker:
        return print(json.dumps(compilations_of(SCRIPTS[opts.worker])))

    print(f"{'':14}{'processor s':>12}{'compiling s':>13}{'compilations':>14}")
    for name in SCRIPTS:
        rounds = [{side: measure(name, side) for side in SIDES} for _ in range(opts.rounds)]
        for side in SIDES:
            total, compiling, count = map(statistics.median, zip(*(row[side] for row in rounds), strict=True))
            print(f"{name:7}{side:7}{total:12.2f}{compiling:13.2f}{count:14.0f}", flush=True)


if __name__ == "__main__":
    main()
