"""Turns the error of a call that Ctrl-C kept from starting into `KeyboardInterrupt`.

JAX deletes the donated arguments of any call that succeeds, so such a call has to fail. JAX then raises an
error of its own, which would get past `except KeyboardInterrupt` before Python looked at its signals.
"""

import sys
import threading
from types import CodeType

# The numbers that are not set aside for debuggers, coverage, profilers and optimisers.
_SPARE_TOOLS = (3, 4)


def replace_next_error() -> bool:
    """Has the main thread's next exception replaced, or tells that this Python cannot."""
    monitoring = getattr(sys, "monitoring", None)
    if monitoring is None:
        return False
    tool = next((tool for tool in _SPARE_TOOLS if monitoring.get_tool(tool) is None), None)
    if tool is None:
        return False
    main_thread = threading.main_thread().ident

    def replace(code: CodeType, offset: int, error: BaseException) -> None:
        if threading.get_ident() == main_thread:
            monitoring.set_events(tool, monitoring.events.NO_EVENTS)
            monitoring.register_callback(tool, monitoring.events.RAISE, None)
            monitoring.free_tool_id(tool)
            raise KeyboardInterrupt

    monitoring.use_tool_id(tool, "wootz")
    monitoring.register_callback(tool, monitoring.events.RAISE, replace)
    monitoring.set_events(tool, monitoring.events.RAISE)
    return True
