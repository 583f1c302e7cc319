"""Points the locations in a module's text at the user's own lines, rather than into installed packages."""

import re

_ALIAS = re.compile(r"^(#loc\d*) = loc\((.*)\)$", re.MULTILINE)
_PLACE = re.compile(r'"(.*)":(\d+):\d+.*')
_NAMED = re.compile(r'"(.*)"\((#loc\d*)\)')
_CALL = re.compile(r"callsite\((#loc\d*) at (#loc\d*)\)")


def is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def at_users_lines(text: str) -> tuple[str, dict[str, str]]:
    """The text, and the name of the user's function at each `FILE:LINE`.

    Wootz keeps the innermost frame of a call stack, so this drops those that are inside the user's innermost.
    """
    places: dict[str, str] = {}
    users: set[str] = set()
    functions: dict[str, str] = {}

    def trim(definition: re.Match[str]) -> str:
        alias, body = definition.groups()
        if call := _CALL.fullmatch(body):
            if users.intersection(call.groups()):
                users.add(alias)
                return definition[0] if call[1] in users else f"{alias} = loc({call[2]})"
        elif named := _NAMED.fullmatch(body):
            if named[2] in users:
                users.add(alias)
            if named[2] in places:
                functions[places[named[2]]] = named[1]
        elif (place := _PLACE.fullmatch(body)) and not is_installed(place[1]):
            users.add(alias)
            places[alias] = f"{place[1]}:{place[2]}"
        return definition[0]

    return _ALIAS.sub(trim, text), functions
