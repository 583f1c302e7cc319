"""Makes the plugin's client, and puts it in the place of JAX's `cpu` platform."""

import functools
from typing import Any

from wootz import _jax_host, _jax_xla, _native
from wootz import _jax_private as private

_PLUGIN = "wootz"
_XLA = "xla_cpu"


def enable() -> None:
    if _jax_xla.is_displaced:
        return
    if private.has_started():
        raise RuntimeError(
            "it is too late to enable Wootz, as JAX has already started on XLA: call wootz.jax.enable() "
            "before anything makes an array or asks for a device, or set WOOTZ_JAX=1"
        )
    private.watch_targets("cpu", _jax_host.register_target)
    private.watch_types("cpu", _jax_host.register_type)
    private.register_backend("cpu", _start, priority=0, fail_quietly=False)
    private.register_backend(_XLA, _jax_xla.client, priority=-10, fail_quietly=False)
    _jax_xla.is_displaced = True


def _start() -> Any:
    started = client()
    # JAX_PLATFORMS=cpu would leave XLA out.
    private.started_backends()[_XLA] = _jax_xla.client()
    return started


@functools.cache
def client() -> Any:
    """Wootz's client, with as many devices as JAX's settings give to XLA's."""
    _load_plugin()
    return private.make_plugin_client(_PLUGIN, {"cpu_device_count": _jax_xla.client().local_device_count()})


@functools.cache
def _load_plugin() -> None:
    _native.embed_plugin(_jax_host)
    private.load_plugin(_PLUGIN, _native.__file__)
