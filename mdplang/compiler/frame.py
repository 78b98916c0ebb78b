"""How generated code and its callers talk: through a *frame*, an array of 64-bit words, and a status."""

# Words that the caller sets. The code works on the nodes from NODE up to LAST, and leaves NODE where it stopped.
KEYS, NODE, LAST, ROW_ROOM, ENTRY_ROOM, TIME = range(6)
BUFFERS = 6  # from here, the addresses of up to eight arrays
CONSTANTS = 14  # the address of the program's reals and tables: see `reuse`
# Words that the code sets. After a fault, or when a buffer is full, they tell where it was.
ACTION = 15  # the action's number; an ending's is counted back from -2; -1 is the state itself
TRAIL = 16  # from here, the position of each open loop: the action's parameters, then the draws

IN_STATE = -1

# Statuses.
DONE, FULL, FAULT, NO_ACTION, ENDLESS, SPINNING = range(6)

MOST_STEP_OUTCOMES = 1 << 26  # rows or entries of one node, and start states
MOST_CANDIDATES = 500_000_000  # parameter values tried in one state, or combinations tried for the start


def ending_code(number: int) -> int:
    """The ACTION word for an ending, and the other way round."""
    return -2 - number
