"""Another name for the command `python -m rsb.instances.suites`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("rsb.instances.suites", run_name="__main__")
