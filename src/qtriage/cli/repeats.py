"""An option that is given twice is refused. Typer would keep its last value, in silence."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from qtriage.errors import SettingsError


class OnceCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            single = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if single and times > 1:
                name = max(option.opts, key=len)
                raise SettingsError(f"{name} takes one value, and was given {times} times.")
        return super().parse_args(ctx, args)
