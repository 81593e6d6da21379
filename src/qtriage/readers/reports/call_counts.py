"""How many of a sample's calls touch files, the registry, the network or cryptography."""

import re
from collections.abc import Mapping
from functools import lru_cache

_SOCKETS = (
    "socket|sock(opt|name)|(addr|name)info|^get(host|serv|proto)by|^get(host|peer)name"
    "|^(connect|accept|bind|listen|send|recv|select|shutdown)(ex|to|from)?$"
)
_GROUPS = {
    "api_file_calls": "file|directory",
    "api_registry_calls": "^(reg|nt|zw)[a-z]*key|^reg[a-z]*value",
    "api_network_calls": f"^(internet|ftp|http|winhttp|wsa|dns|url|icmp)|{_SOCKETS}",
    "crypto_calls": "^[bn]?crypt",
    "crypto_key_calls": "^[bn]?crypt.*key",
    "crypto_encrypt_calls": "^[bn]?crypt(encrypt|protect)",
    "crypto_decrypt_calls": "^[bn]?crypt(decrypt|unprotect)",
    "crypto_hash_calls": "^[bn]?crypt.*hash",
    "multiprocess_injection_calls": "writeprocessmemory|writevirtualmemory|remotethread|queue.*apc",
}
_LOOKALIKES = re.compile(
    "(?<!^[gs]et)filetime"  # A date's type, but GetFileTime and SetFileTime do touch a file.
    "|profile|modulefilename|directoryobject|keyed|^register"
)
"""Words that hold a group's letters and mean something else."""


def call_counts(times: Mapping[str, int]) -> dict[str, int]:
    """The record's counts, from how often each name was called."""
    counts, functions = dict.fromkeys(_GROUPS, 0), set()
    for name, count in times.items():
        function, groups = _function(name)
        functions.add(function)
        for group in groups:
            counts[group] += count
    return {"api_calls": sum(times.values()), "api_distinct_calls": len(functions), **counts}


@lru_cache(maxsize=1 << 14)
def _function(name: str) -> tuple[str, list[str]]:
    """The name without its module and case, and the groups that it counts for."""
    function = name.rpartition(".")[2].lower()
    words = _LOOKALIKES.sub("_", function)
    return function, [group for group, pattern in _GROUPS.items() if re.search(pattern, words)]
