"""The PRISM front end: `mdp` and `dtmc` models, with one property, to the IR.

    text --parser--> syntax --system--> modules --composition--> groups of commands --commands--> actions
                            --properties, rewards--> an objective, endings and rewards

`translation` joins these with the initial states of `start`, and the values from outside of `settings`.
`scope` and `operators` translate expressions, `ranges` reasons about guards, and `mistakes` words parse errors.
"""

from mdplang.frontends.prism.translation import translate

__all__ = ["translate"]
