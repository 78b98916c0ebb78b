"""The `%%mdp` cell of IPython and Jupyter."""

from __future__ import annotations

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring

from mdplang.api.model import loads
from mdplang.api.solution import Solution


@magics_class
class MdpMagics(Magics):
    @magic_arguments()
    @argument("name", nargs="?", help="a Python variable to keep the model in")
    @argument("--no-solve", action="store_true", help="only read the model")
    @cell_magic
    def mdp(self, line: str, cell: str) -> Solution | None:
        """Reads the cell as a model and solves it. The solution is the cell's result."""
        options = parse_argstring(self.mdp, line)
        if options.name and not options.name.isidentifier():
            raise UsageError(f"`{options.name}` cannot name a Python variable; write, for example, `%%mdp model`")
        model = loads(f"\n{cell}")  # so that messages count the `%%mdp` line, as the notebook does
        if options.name and self.shell:
            self.shell.user_ns[options.name] = model
        return None if options.no_solve else model.solve()
