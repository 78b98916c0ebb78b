"""Support for editors and notebooks.

`server` speaks the Language Server Protocol. It asks `document` what the compiler knows of a text, which finds names
with `outline` and describes them with `meanings`. `textmate` writes the rules for colouring, and `magic` is `%%mdp`.
"""
