"""Compiles a controller that balances a pole on a cart, for main.c. A second argument names a target.

python export.py out
cc -O2 -s -Iout main.c out/libcontroller.a -lm -o out/balance && out/balance
"""

import sys

import jax
import jax.numpy as jnp

import wootz

STEP = 0.02
GRAVITY = 9.81
CART_MASS = 1.0
POLE_MASS = 0.1


def advance(state: jax.Array, force: jax.Array, length: jax.Array) -> jax.Array:
    """The state is the cart's position and speed, and the pole's angle and its rate."""
    _, speed, angle, rate = state
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    push = force[0] + POLE_MASS * sin * (length * rate**2 - GRAVITY * cos)
    acceleration = push / (CART_MASS + POLE_MASS * sin**2)
    return state + STEP * jnp.array(
        [speed, acceleration, rate, (GRAVITY * sin - acceleration * cos) / length]
    )


def controller(state: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
    """A linear-quadratic regulator, which each call designs anew for the pole's length."""
    a, b = jax.jacobian(advance, (0, 1))(jnp.zeros(4), jnp.zeros(1), length)
    state_cost, force_cost = jnp.diag(jnp.array([1.0, 1.0, 10.0, 1.0])), jnp.array([[0.1]])

    def gain(cost: jax.Array) -> jax.Array:
        return jnp.linalg.solve(force_cost + b.T @ cost @ b, b.T @ cost @ a)

    cost = jax.lax.fori_loop(
        0, 200, lambda _, cost: state_cost + a.T @ cost @ (a - b @ gain(cost)), state_cost
    )
    return {"force": jnp.clip(-gain(cost) @ state, -20.0, 20.0)[0]}


if __name__ == "__main__":
    out, target = sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else None
    wootz.export(controller, jnp.zeros(4), jnp.float32(0.5), name="controller", out=out, target=target)
