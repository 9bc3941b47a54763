"""`hmc` with the agent's repairs switched off: only the calls that the server parsed are run, just as they came."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from hivemind.agent.loop import Agent
    from hivemind.cli.hmc import main

    Agent.repairs = False
    sys.exit(main())
