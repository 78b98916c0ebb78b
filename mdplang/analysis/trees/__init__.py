"""Small decision trees that stand in for an optimal policy.

`visits` finds where a policy's runs go, and `sample` what each action loses there. `terms` are what a tree may test,
and `leaves` what it may do. `growing` fits a `tree` to those losses. None of that is believed: `search` writes each
tree as a `policy` line, and evaluates that line on the whole model.
"""
