"""Another name for the command `python -m rsb.instances.training`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("rsb.instances.training", run_name="__main__")
