"""Writes the loops that an expert would write by hand for one model, in vector instructions.

The states have a table of values, and so has each *site*: a place in a step where many pasts meet before a draw. A
*stage* is the loop nest that fills one table from the later ones. Its vector *lanes* run over one variable.

- What to compute: `cuts` finds the sites, `lanes` chooses the lanes, `layout` places each node in its table,
  `interior` finds where its conditions are decided, and `plan` holds the result. `outcomes` lists the outcomes of
  large draws in advance.
- How to write it: `vectors` extends the expression emitter to lanes, with `contiguity` and `elementary`. `nests`
  walks the choices and outcomes; `backups` ends that walk by reading values, and `pushes` by marking what is reached.
  `guesses` tries only some of the choices.
- How to run it: `machine` shares a stage among threads, over the `regions` of states that `reach` finds from `marks`.
  `series` and `stencils` take many steps in one call.
"""
