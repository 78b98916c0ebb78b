"""From a model's text to the IR: `language` reads `.mdp` files, and `prism` reads PRISM's.

`parsing` has what both need of Lark.
"""
