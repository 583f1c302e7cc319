"""Many small simulations or samplers at once, by `vmap` or `lax.map`."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import cho_solve

from registry import Program, Rng, key_data, normal, workload


def predator_and_prey() -> Callable[[Array, Array], Array]:
    """From rates and a start, ten points of an adaptive Tsit5 solve."""
    import diffrax

    def field(_: Array, y: Array, rates: Array) -> Array:
        meetings = y[0] * y[1]
        return jnp.stack([rates[0] * y[0] - rates[1] * meetings, rates[2] * meetings - rates[3] * y[1]])

    def solve(rates: Array, start: Array) -> Array:
        saveat = diffrax.SaveAt(ts=np.linspace(0, 10, 10))
        controller = diffrax.PIDController(rtol=1e-7, atol=1e-9)
        term, solver = diffrax.ODETerm(field), diffrax.Tsit5()
        return diffrax.diffeqsolve(
            term, solver, 0, 10, 0.01, start, rates, saveat=saveat, stepsize_controller=controller
        ).ys

    return solve


@workload(tol=1e-6, x64=True, requires=("diffrax",))
def diffrax_ensemble(rng: Rng) -> Program:
    """1,000 adaptive solves, which take different numbers of steps."""
    return jax.vmap(predator_and_prey()), (rng.uniform(0.5, 3, (1000, 4)), rng.uniform(1, 2, (1000, 2)))


@workload(tol=1e-6, x64=True, requires=("diffrax",))
def diffrax_ensemble_grad(rng: Rng) -> Program:
    """The gradient of each of 250 fits, through its checkpointed solve."""
    solve = predator_and_prey()

    def loss(rates: Array, start: Array, data: Array) -> Array:
        return jnp.mean((solve(rates, start) - data) ** 2)

    rates, starts = rng.uniform(0.5, 3, (250, 4)), rng.uniform(1, 2, (250, 2))
    return jax.vmap(jax.grad(loss)), (rates, starts, rng.uniform(1, 3, (250, 10, 2)))


@workload(tol=1e-5, x64=True, requires=("numpyro",))
def nuts_chains(rng: Rng) -> Program:
    """64 chains of 30 NUTS samples of a regression with 4 features and 50 observations."""
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    def model(x: Array, y: Array) -> None:
        slopes = numpyro.sample("slopes", dist.Normal().expand([4]).to_event())
        numpyro.sample("y", dist.Normal(x @ slopes, numpyro.sample("noise", dist.LogNormal())), obs=y)

    def sample(key: Array, *data: Array) -> dict[str, Array]:
        kernel = NUTS(model, step_size=0.03, adapt_step_size=False, adapt_mass_matrix=False)
        chains = MCMC(
            kernel, num_warmup=0, num_samples=30, num_chains=64, chain_method="vectorized", progress_bar=False
        )
        chains.run(key, *data)
        return chains.get_samples()

    x = rng.normal(size=(50, 4))
    return sample, (key_data(rng), x, x @ rng.normal(size=4) + rng.normal(size=50))


@workload(tol=1e-9, x64=True)
def kalman_bank(rng: Rng) -> Program:
    """The likelihoods of 501 tracks of 200 observations, by filters with 4 states and 2 sensors."""

    def likelihood(a: Array, h: Array, noise: Array, ys: Array) -> Array:
        def step(state, y):
            mean, cov = a @ state[0], a @ state[1] @ a.T + 0.1 * jnp.eye(4)
            residual, cross = y - h @ mean, h @ cov
            factor = jnp.linalg.cholesky(cross @ h.T + noise * jnp.eye(2))
            gain = cho_solve((factor, True), cross).T
            term = residual @ cho_solve((factor, True), residual) / 2 + jnp.log(jnp.diag(factor)).sum()
            return (mean + gain @ residual, cov - gain @ cross), term

        return -lax.scan(step, (jnp.zeros(4), jnp.eye(4)), ys)[1].sum()

    a, h = 0.9 * np.linalg.qr(rng.normal(size=(4, 4)))[0], rng.normal(size=(2, 4))
    noises, tracks = rng.uniform(0.2, 1, 501), rng.normal(size=(501, 200, 2))
    return jax.vmap(likelihood, (None, None, 0, 0)), (a, h, noises, tracks)


@workload(tol=1e-3)
def barrier_option(rng: Rng) -> Program:
    """A knock-out option: `lax.map` over 3,000 seeds, each of whose paths ends when it hits the barrier."""

    def payoff(key: Array) -> Array:
        def step(state):
            day, price, variance = state
            shocks = jax.random.normal(jax.random.fold_in(key, day), (2,)) / 16
            volatility = jnp.sqrt(jnp.maximum(variance, 0))
            variance += (0.04 - variance) / 128 + 0.3 * volatility * (0.8 * shocks[1] - 0.6 * shocks[0])
            return day + 1, price * (1 + volatility * shocks[0]), variance

        _, price, _ = lax.while_loop(lambda state: (state[0] < 256) & (state[1] > 0.8), step, (0, 1.0, 0.04))
        return jnp.maximum(price - 1, 0)

    return lambda key: lax.map(payoff, jax.random.split(key, 3000)).mean(), (key_data(rng),)


@workload(tol=1e-3)
def control_gradients(rng: Rng) -> Program:
    """For each of 2,047 cars, the gradient of the cost of 100 steps by its own steering and throttle."""

    def cost(controls: Array, start: Array) -> Array:
        def step(state, control):
            x, y, heading, speed = state
            turned = heading + 0.05 * speed * jnp.tanh(control[0])
            moved = [x + 0.05 * speed * jnp.cos(heading), y + 0.05 * speed * jnp.sin(heading)]
            return jnp.stack([*moved, turned, speed + 0.05 * control[1]]), x * x + y * y

        return lax.scan(step, start, controls)[1].mean() + 0.01 * jnp.sum(controls**2)

    return jax.vmap(jax.grad(cost)), (normal(rng, 2047, 100, 2), normal(rng, 2047, 4))
