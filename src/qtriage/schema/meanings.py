"""What a column's name suggests that it holds. Its values then confirm that, or contradict it."""

import re
from collections import Counter
from collections.abc import Sequence

from qtriage.readers.names import name_words

_FEWEST_WRAPPED = 3

_COUNT = r"counts?|cnt|len|lengths?|sizes?|longest|shortest|min|max|mean|avg|average|rate|ratio"
_QUANTITY = re.compile(
    rf"^(num|n|number|unique|distinct) |domain labels$|\b({_COUNT}|entropy|score|per)\b"
)
_VOLUME = re.compile(r"\b(bytes|octets|sizes?|mem|memory|packets|pkts)\b")
_DISTRIBUTION = re.compile(r"hist(ogram)?\b|\b(dist|distribution|freq(uenc(y|ies))?|lens|times)\b")
_DURATION = re.compile(
    r"duration|\b(dur|td|elapsed|interval|iat|rtt|latency|delay|age|length|idle|wait|timeout"
    r"|(up|run|life|cpu|total|response) ?time|time (taken|spent|delta))\b"
)
_MOMENT = re.compile(
    r"\b(ts|time ?stamp|date(time)?|[sl]time|start|end|first|last|seen|epoch|clock)\b"
    r"|\b(created|at)$|^time( of day)?$"
)
_VERSION = re.compile(r"version|\b(ver|build|release|revision|firmware)\b")
_CALL = re.compile(r"\b(get|set|load|has) \w")
_TOKENS = re.compile(
    r"\b(api|(sys)?call|import|trace|seq|sequence|id|token|(op)?code|event|port|cipher)s?\b"
)

_PORT = r"((transport|nat|l 4|tcp|udp) )?(port|prt|pt)( (number|num|no|keyword))?"
_SOURCE, _DESTINATION = (
    "s|src|source|orig|originator|client",
    "d|ds|dst|dest|destination|resp|responder|server",
)
_SOURCE_PORT = re.compile(rf"\b({_SOURCE}) ?{_PORT}$|\bport ({_SOURCE})$|\b(orig p|sp)$")
_DESTINATION_PORT = re.compile(
    rf"\b({_DESTINATION}) ?{_PORT}$|\bport ({_DESTINATION})$|\b(resp p|dp)$"
)


def unwrapped(names: Sequence[str]) -> list[str]:
    """The names without the key that wraps the record, as in an export of Splunk or Elastic.

    >>> unwrapped(["preview", "result.id", "result.dns.type", "result.size"])
    ['preview', 'id', 'dns.type', 'size']
    """
    keys = Counter(name[: dot.end()] for name in names for dot in re.finditer(r"\.", name))
    enough = max(_FEWEST_WRAPPED, len(names) / 2)
    wrapper = max((key for key in keys if keys[key] >= enough), key=len, default="")
    return [name.removeprefix(wrapper) for name in names]


def _says(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.search(name_words(name)) is not None


def is_quantity(name: str) -> bool:
    """In `longest_label` and `unique_dst_port`, the last word is what was measured."""
    return _says(_QUANTITY, name)


def is_volume(name: str) -> bool:
    return _says(_VOLUME, name)


def is_duration(name: str) -> bool:
    return _says(_DURATION, name)


def is_moment(name: str) -> bool:
    return _says(_MOMENT, name) and not is_duration(name)


def is_version(name: str) -> bool:
    return _says(_VERSION, name)


def is_function(name: str) -> bool:
    """A column such as `getDeviceId` counts the calls, and does not hold what they return."""
    return _says(_CALL, name)


def lists_quantities(name: str) -> bool:
    return is_quantity(name) or is_volume(name) or is_duration(name) or _says(_DISTRIBUTION, name)


def lists_tokens(name: str) -> bool:
    return _says(_TOKENS, name) and not lists_quantities(name)


def is_port(name: str) -> bool:
    """Of either end, as `remote_port` is."""
    return name_words(name).split()[1:] == ["port"] and not is_quantity(name)


def is_source_port(name: str) -> bool:
    return _says(_SOURCE_PORT, name) and not is_quantity(name)


def is_destination_port(name: str) -> bool:
    """
    >>> [is_destination_port(name) for name in ("result.id.resp_p", "dp", "unique_dst_port")]
    [True, True, False]
    """
    if _says(_DESTINATION_PORT, name):
        return not is_quantity(name)
    return name.lower().rpartition(".")[2] == "port" and not is_source_port(name)
