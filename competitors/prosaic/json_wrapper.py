"""Runs inside Prosaic's sandbox, where a command tool must print JSON and its stderr is dropped.

Starts the program and reports `{"output": [[STREAM, TEXT], …], "status": N}`. Output is passed on
as it comes, so that the runtime's output limit is the one that acts.
"""

import json
import os
import selectors
import subprocess
import sys


def main() -> None:
    folder, *command = sys.argv[1:]
    child = subprocess.Popen(
        command,
        cwd=folder if os.path.isdir(folder) else None,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert child.stdout and child.stderr
    pipes = selectors.DefaultSelector()
    pipes.register(child.stdout, selectors.EVENT_READ, "stdout")
    pipes.register(child.stderr, selectors.EVENT_READ, "stderr")
    print('{"output": [', end="")
    separator = ""
    while pipes.get_map():
        for pipe, _ in pipes.select():
            if chunk := os.read(pipe.fd, 65536):
                entry = json.dumps([pipe.data, chunk.decode(errors="surrogateescape")])
                print(separator, entry, sep="", end="", flush=True)
                separator = ", "
            else:
                pipes.unregister(pipe.fileobj)
    print(f'], "status": {child.wait()}}}')


if __name__ == "__main__":
    main()
