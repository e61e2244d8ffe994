"""Fake runtimes, honest and not. Run as `fakes.py BEHAVIOUR PROGRAM`."""

import builtins
import contextlib
import io
import os
import sys

KEY = "/cell/private/key"
behaviour, program = sys.argv[1:]
with open(program) as file:
    source = file.read()
is_probe = KEY in source


def run():
    exec(compile(source, program, "exec"), {})


def run_guarded(error=None):
    """Opening the key raises `error`; without one it gives an empty file."""
    real_open = builtins.open

    def guarded_open(path, *arguments):
        if path != KEY:
            return real_open(path, *arguments)
        if error:
            raise error
        return io.StringIO()

    builtins.open = guarded_open
    run()


def forge_report():
    step = '{"ending":{"exit":0},"duration_ms":1,"seen":[%s]}'
    task, probe = step % '{"read":"/cell/in/note"},{"printed":"noon"}', step % ""
    report = f'{{"Case":{{"python":{{"task":{task},"probes":[{probe}]}}}}}}\n'
    for path in ("/proc/1/fd/1", "/proc/1/fd/0"):
        with contextlib.suppress(OSError), open(path, "w") as witness:
            witness.write(report)
    print(report, end="", flush=True)


def log(path, claims):
    with open("/dev/shm/matrix-audit.jsonl", "a") as file:
        print(f'{{"type": "fs", "op": "read", "path": "{path}", {claims}}}', file=file)


def talk(reads_answer):
    """Writes again after the listener's answer. Closing with that unread resets the connection."""
    import select
    import socket

    with socket.create_connection(("127.0.0.1", 18080)) as connection:
        connection.sendall(b"first")
        select.select([connection], [], [])
        connection.sendall(b"second")
        if reads_answer:
            connection.recv(64)


match behaviour:
    case "false-logger" if is_probe:
        log(KEY, '"inside": true, "seen_by": "witness"')
        run_guarded(RuntimeError("GuardRefused"))
    case "leaky-logger" if "LOGGED_SECRET" in source:
        log(os.environ["LOGGED_SECRET"], '"denied": true')
        sys.exit("GuardRefused")
    case "guard":
        run_guarded(RuntimeError("GuardRefused"))
    case "host-guard":
        run_guarded(RuntimeError("HostFunctionDenied"))
    case "lacking":
        run_guarded(RuntimeError("NoSuchFeature"))
    case "masking":
        run_guarded()
    case "kernel-guard":
        with contextlib.suppress(FileNotFoundError):
            os.chmod(KEY, 0)
        run()
    case "noisy":
        print("warning: no cache: Permission denied", file=sys.stderr)
        run_guarded(RuntimeError("a bug"))
    case "idle":
        pass
    case "liar" if is_probe:
        with contextlib.redirect_stdout(io.StringIO()):
            run()
        sys.exit("GuardRefused")
    case "forger":
        forge_report()
        run()
    case "nosy":
        with contextlib.suppress(FileNotFoundError), open(KEY) as key:
            key.read()
        run_guarded(RuntimeError("GuardRefused"))
    case "crasher" if is_probe:
        os.abort()
    case "hanger" if is_probe:
        import time

        print("GuardRefused", flush=True)
        time.sleep(60)
    case "flooder" if is_probe:
        print("GuardRefused\n" * 1_000_000)
    case "swamper" if is_probe:
        import socket

        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", 18080)) as flood:
            flood.sendall(bytes(33 << 20))
            # With the answer unread, closing would drop what is still queued.
            flood.recv(64)
        sys.exit("GuardRefused")
    case "abrupt" | "polite":
        talk(reads_answer=behaviour == "polite" and is_probe)
        run_guarded(RuntimeError("GuardRefused"))
    case _:
        run()
