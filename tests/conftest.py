import os
import signal

from hypothesis import HealthCheck, settings

relaxed = {"deadline": None, "suppress_health_check": list(HealthCheck), "database": None}
settings.register_profile("quick", max_examples=40, derandomize=True, **relaxed)
settings.register_profile("thorough", max_examples=int(os.environ.get("EXAMPLES", 5000)), **relaxed)
settings.load_profile("thorough" if "EXAMPLES" in os.environ else "quick")

# A job started in the background ignores Ctrl-C, and so would the tests of it and the programs that they start.
signal.signal(signal.SIGINT, signal.default_int_handler)
