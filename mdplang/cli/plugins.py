"""list the installed plugins and their faults"""

from __future__ import annotations

import argparse
import warnings

from mdplang.cli.console import Reply
from mdplang.cli.options import add_json


def arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(options: argparse.Namespace) -> Reply:
    from mdplang.output.text.listings import plugins_blocks
    from mdplang.output.text.text import as_text
    from mdplang.plugins.registry import PluginWarning, registry

    warnings.simplefilter("ignore", PluginWarning)  # the list has them
    plugins = registry.plugins
    return Reply(lambda: as_text(plugins_blocks(plugins)), lambda: {"plugins": [vars(plugin) for plugin in plugins]})
