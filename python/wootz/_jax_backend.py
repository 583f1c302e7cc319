"""Makes the plugin's client, and puts it in the place of JAX's `cpu` platform."""

import contextlib
import functools
from typing import Any

import jax

from wootz import _jax_check, _jax_host, _jax_xla, _native
from wootz import _jax_private as private

_PLUGIN = "wootz"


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
    private.register_backend(_jax_xla.PLATFORM, _start_xla, priority=-10, fail_quietly=False)
    _jax_xla.is_displaced = True


def _start_xla() -> Any:
    return private.started_backends().get(_jax_xla.PLATFORM) or private.make_xla_client()


def _start() -> Any:
    xla = _start_xla()
    started = _make_client(xla)
    # JAX_PLATFORMS=cpu would leave XLA out.
    private.started_backends()[_jax_xla.PLATFORM] = xla
    return started


def client() -> Any:
    """Wootz's client, whether or not it is enabled."""
    return jax.devices("cpu")[0].client if _jax_xla.is_displaced else _spare_client()


@functools.cache
def _spare_client() -> Any:
    return _make_client(_jax_xla.client())


def _make_client(xla: Any) -> Any:
    """It has XLA's devices, which follow JAX's settings and have been agreed among a job's processes."""
    _load_plugin()
    options = {
        "device_ids": [device.id for device in xla.devices()],
        "device_processes": [device.process_index for device in xla.devices()],
        "node_id": xla.process_index(),
        # Older ones try to, in a way that they cannot ask of a plugin.
        "host_copies_views": int(jax.__version_info__ >= (0, 12, 1)),
    }
    # It is not told of a distributed job's coordinator, which it would go on watching after that has gone.
    made = private.make_plugin_client(_PLUGIN, options)
    _jax_check.check_if_untested(made)
    return made


@functools.cache
def _load_plugin() -> None:
    _native.embed_plugin(_jax_host)
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        private.register_xla_target("wootz_meets_xla", _native.handler_that_meets_xla(), "cpu", 1)
    private.register_profiler(private.load_plugin(_PLUGIN, _native.__file__))
    private.initialize_plugin(_PLUGIN)
    # It only saves time, so a JAX that has changed goes without.
    with contextlib.suppress(ImportError):
        private.skip_needless_cache_keys(lambda backend: _PLUGIN in backend.platform_version)
