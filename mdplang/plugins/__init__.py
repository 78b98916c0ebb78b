"""Problems, constant functions and file formats, from this package and from others.

- `hooks`: what a plugin may implement.
- `builtin`: the plugin that this package is. `generators/`: those of its problems that are made by code.
- `registry`: finds plugins, and keeps the faults of one from harming the rest.
- `problems`: calls a problem's function with a user's parameters.
"""
