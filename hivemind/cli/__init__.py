"""Arguments, the terminal and set-up: the only code that prints or asks.

The programs are `hm`, `hmc`, `mcp` and `install`. Most other modules are one of their modes.
"""

import gc

# Start-up makes tens of thousands of objects and no garbage; at the default of 700 they are searched again and again.
gc.set_threshold(100_000)
