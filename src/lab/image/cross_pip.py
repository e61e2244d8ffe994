"""Runs the host's pip for an image's Python: `EXECUTABLE VERSION MACHINE PIP_ARGUMENT...`.

`--python-version` chooses the wheels, but pip still takes dependency markers and the first line of
scripts from the Python that runs it. This supplies the image's values for both.
"""

import importlib
import importlib.util
import runpy
import sys


def main() -> None:
    executable, version, machine, *arguments = sys.argv[1:]
    if importlib.util.find_spec("pip") is None:
        sys.exit(
            "pip is not installed; on Debian and Ubuntu, run `sudo apt-get install python3-pip`"
        )

    markers = importlib.import_module("pip._vendor.packaging.markers")
    environment = {
        **markers.default_environment(),
        "python_version": version.rpartition(".")[0],
        "python_full_version": version,
        "implementation_version": version,
        "platform_machine": machine,
    }
    vars(markers)["default_environment"] = environment.copy
    sys.executable = executable
    sys.argv[1:] = arguments
    runpy.run_module("pip", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
