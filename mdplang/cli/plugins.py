"""list the installed plugins and their faults"""

from __future__ import annotations

import argparse
import warnings

from mdplang.cli.console import Reply
from mdplang.cli.options import add_json


def arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(options: argparse.Namespace) -> Reply:
    from mdplang.output.text.blocks import Facts
    from mdplang.output.text.text import as_text
    from mdplang.plugins.registry import PluginWarning, registry

    warnings.simplefilter("ignore", PluginWarning)  # the list has them
    plugins = registry.plugins
    blocks = []
    for plugin in plugins:
        offers = [(kind, ", ".join(names)) for kind, names in plugin.offers.items() if names]
        faults = [("fault", fault) for fault in plugin.faults]
        blocks.append(Facts(offers + faults, f"{plugin.name} ({plugin.package})"))
    return Reply(lambda: as_text(blocks), lambda: {"plugins": [vars(plugin) for plugin in plugins]})
