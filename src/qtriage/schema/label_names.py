"""How strongly a column's name says that it is a label."""

import re
from enum import IntEnum

from qtriage.readers.names import name_words
from qtriage.schema.meanings import is_function, is_quantity

_THREAT = "attack|threat|malware|malicious|benign|anomaly|ransomware|intrusion"
_GROUPING = "(sub ?|av ?)?(class|category|cat|family|tactic|technique|verdict)|sub ?type|label"
_DETAIL = "type|kind|name|id|code|stage|phase"

_ONLY_A_LABEL = re.compile(
    rf"^(({_THREAT}|{_GROUPING}|{_DETAIL}|detailed|binary|multi|true) ?)*labels?$"
    r"|^difficulty( level)?$|ground truth"
)
_A_LABEL = re.compile(r"(?<!flow )(?<!mpls )\blabels?$|^label\b")
_KIND_OF_THREAT = re.compile(rf"\b({_THREAT}) ?({_GROUPING}|{_DETAIL})( (name|id|code|\d+))?$")
_ONLY_A_GROUPING = re.compile(
    rf"^((detailed |fine |coarse |multi )?({_GROUPING})|is ({_THREAT}))( ({_DETAIL}|\d+))?$"
)
_ANY_THREAT = re.compile(rf"\b({_THREAT}|family|tactic|technique|verdict)\b")
_ANY_WORD = re.compile(
    rf"\b({_THREAT}|{_GROUPING}|target|outcome)\b|^(y|(sample )?type)$",
)
_OPENS_WITH_THREAT = re.compile(rf"({_THREAT})\b")
_OPENING = re.compile(rf"(({_THREAT}|{_GROUPING}|type|target|outcome|y) )+")


class Claim(IntEnum):
    """The stronger the name's claim, the less the values have to show."""

    NONE = 0
    FAINT = 1
    """`app_category`, `type`, or a count of `malware_calls`"""
    LIKELY = 2
    """`subcategory`, or the text of an `attack_description`"""
    STRONG = 3
    """`attack_type`"""
    STATED = 4
    """`snort_label`"""
    CERTAIN = 5
    """`detailed_label`"""


def label_claim(name: str, is_text: bool) -> Claim:
    words = name_words(name)
    if _ONLY_A_LABEL.search(words):
        return Claim.CERTAIN
    if not (_ANY_WORD.search(words) or _A_LABEL.search(words) or _KIND_OF_THREAT.search(words)):
        return Claim.NONE
    if is_quantity(name):
        return Claim.NONE
    if is_function(name):
        return Claim.FAINT
    if _A_LABEL.search(words):
        return Claim.STATED
    if _KIND_OF_THREAT.search(words):
        return Claim.STRONG
    if _ONLY_A_GROUPING.search(words) or (is_text and _ANY_THREAT.search(words)):
        return Claim.LIKELY
    return Claim.FAINT


def opens_with_threat(name: str) -> bool:
    return _OPENS_WITH_THREAT.match(name_words(name)) is not None


def label_prefix(name: str) -> str | None:
    """The name of the label that a flag would be one value of, had it been one-hot encoded.

    >>> label_prefix("attack_cat_DoS"), label_prefix("proto_tcp")
    ('attack cat', None)
    """
    opening = _OPENING.match(name_words(name))
    return opening[0].strip() if opening else None
