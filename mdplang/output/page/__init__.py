"""The page that `mdplang report` writes: one HTML file that needs no network, and stays small for any model.

`sections` gives its parts, `markup` the HTML that they are made of, `table` the states with their filter,
and `slider` the steps of value and policy iteration.
"""
