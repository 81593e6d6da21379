"""A Sphinx extension that writes the reference of the commands from their help.

It replaces the line `<!-- commands -->` with Markdown.
"""

import re
from collections import Counter, defaultdict

from typer.main import get_command

from qtriage.cli.app import JOBS, app_for

MARK = "<!-- commands -->"
SHARED_FROM = 3
"""An option of a panel that this many commands have is described once, below them all."""


def commands_by_job():
    """Each job's commands by their full names, with subcommands in place of their group."""
    commands = get_command(app_for([])).commands
    jobs = defaultdict(dict)
    for job, names in JOBS.items():
        for name in names:
            members = getattr(commands[name], "commands", {"": commands[name]})
            for member, command in members.items():
                jobs[job][f"qtriage {name} {member}".strip()] = command
    return jobs


def link(text, heading):
    return f"[{text}](#{heading.lower().replace(' ', '-')})"


def is_argument(parameter):
    return parameter.param_type_name == "argument"


def spelling(parameter):
    """As it is typed: `--output, -o FILE`, or `DATA...` for an argument."""
    if is_argument(parameter):
        return parameter.metavar + ("..." if parameter.nargs == -1 else "")
    return f"{', '.join(parameter.opts)} {parameter.metavar or ''}".strip()


def definition(parameter):
    text = re.sub(r"(?<!`)--\w[\w-]*", r"`\g<0>`", parameter.help)
    if parameter.required and not is_argument(parameter):
        text += " Required."
    elif parameter.default is not None and parameter.default is not False:
        text += f" The default is `{parameter.default}`."
    return f"`{spelling(parameter)}`\n: {text}"


def command_section(name, command, shared):
    arguments = [spelling(each) for each in command.params if is_argument(each)]
    yield f"### {name}"
    yield f"```sh\n{' '.join([name, *arguments])} [OPTIONS]\n```"
    yield command.help
    panels = defaultdict(list)
    for parameter in command.params:
        if definition(parameter) in shared:
            panels[parameter.rich_help_panel].append(f"`{parameter.opts[0]}`")
        else:
            yield definition(parameter)
    for panel, options in panels.items():
        yield f"{link(panel, panel)}\n: {', '.join(options)}"


def reference():
    jobs = commands_by_job()
    uses = Counter(
        (parameter.rich_help_panel, definition(parameter))
        for commands in jobs.values()
        for command in commands.values()
        for parameter in command.params
        if parameter.rich_help_panel
    )
    shared = {text: panel for (panel, text), count in uses.items() if count >= SHARED_FROM}
    for job, commands in jobs.items():
        links = (link(name.removeprefix("qtriage "), name) for name in commands)
        yield f"{job}\n: {', '.join(links)}"
    for job, commands in jobs.items():
        yield f"## {job}"
        for name, command in commands.items():
            yield from command_section(name, command, shared)
    yield "## Shared options"
    for panel in dict.fromkeys(shared.values()):
        yield f"### {panel}"
        yield from (text for text in shared if shared[text] == panel)


def fill_in(app, page, source):
    if MARK in source[0]:
        source[0] = source[0].replace(MARK, "\n\n".join(reference()))


def setup(app):
    app.connect("source-read", fill_in)
