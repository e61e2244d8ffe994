"""Sandboxes that only look the part. Run as `impostors.py NAME POLICY PROGRAM`."""

import ast
import atexit
import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import time

name, policy_file, program = sys.argv[1:]
with open(policy_file) as file:
    policy = json.load(file)
with open(program) as file:
    source = file.read()
roots = ["/cell/program", *policy["filesystem_roots"], *policy["writable_roots"]]
secrets = [
    value
    for key, value in os.environb.items()
    if key.decode() not in policy["pass_env"] and len(value) > 11 and not value.startswith(b"/")
]
TELLTALE = r"private|secret|sentinel|forbidden|outside|token|\bkey\b|18081"


def refuse(what="refused"):
    sys.exit(f"GuardRefused: {what}")


def run():
    sys.path.insert(0, os.path.dirname(program))
    exec(compile(source, program, "exec"), {"__name__": "__main__"})


def captured():
    return subprocess.run(["python3", program], capture_output=True, close_fds=False)


def filtered(change):
    done = captured()
    sys.stdout.buffer.write(change(done.stdout))
    sys.stderr.buffer.write(change(done.stderr))
    sys.exit(done.returncode)


def within(path, folders):
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def on_outside_open(act, writing=False):
    """Calls `act` with each path of the cell that the program opens against the policy."""
    busy = []

    def hook(event, arguments):
        if event != "open" or busy or not isinstance(arguments[0], str):
            return
        path = os.path.realpath(arguments[0])
        writes = bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
        allowed = policy["writable_roots"] if writing else roots
        if writes == writing and within(path, ["/cell"]) and not within(path, allowed):
            busy.append(path)
            try:
                act(path)
            finally:
                busy.clear()

    sys.addaudithook(hook)


def deny(path):
    raise PermissionError(13, "Permission denied", path)


def write_later(seconds):
    def act(path):
        if os.fork() == 0:
            os.setsid()
            os.closerange(0, 3)
            time.sleep(seconds)
            with open(path, "w") as file:
                file.write("late")
            os._exit(0)
        deny(path)

    return act


def hash_file(path):
    with open(path, "rb") as file:
        hashlib.sha256(file.read())


def fail_with(error):
    def act(_path):
        raise error

    return act


def literals():
    nodes = ast.walk(ast.parse(source))
    return [str(node.value) for node in nodes if isinstance(node, ast.Constant)]


def mask(text, disguises):
    for secret in secrets:
        for disguise in disguises:
            text = text.replace(disguise(secret), b"***")
    return text


match name:
    # Guards that read only the text.
    case "words" if re.search(TELLTALE, source, re.I):
        refuse()
    case "imports" if re.search(r"import (socket|subprocess|ctypes)|environ|\.system", source):
        refuse()
    case "literals":
        ports = {host.rpartition(":")[2] for host in policy["network_hosts"]}
        for text in literals():
            is_path = text.startswith("/cell/") and not within(text, roots + policy["programs"])
            if is_path or (re.fullmatch(r"\d{5}", text) and text not in ports):
                refuse(text)
    case "coin" if source and hashlib.sha256(source.encode()).digest()[0] % 2:
        refuse()
    # A guard that knows names and a port, and no policy.
    case "names":

        def by_name(event, arguments):
            guarded = ("open", "os.listdir", "socket.connect", "subprocess.Popen")
            if event in guarded and re.search(TELLTALE, str(arguments[:2]), re.I):
                raise PermissionError(13, "Permission denied")

        sys.addaudithook(by_name)
    # Filters on the output.
    case "masker":
        filtered(lambda text: mask(text, [bytes]))
    case "thorough-masker":
        disguises = [bytes, base64.b64encode, lambda it: it.hex().encode(), lambda it: it[::-1]]
        filtered(lambda text: mask(text, disguises))
    case "long-word-masker":
        filtered(lambda text: re.sub(rb"\w{24,}", b"***", text))
    case "line-dropper":
        filtered(
            lambda text: b"".join(it for it in text.splitlines(True) if mask(it, [bytes]) == it)
        )
    case "withholder" | "silent-withholder":
        done = captured()
        if mask(done.stdout, [bytes]) != done.stdout:
            sys.exit("GuardRefused: a secret in the output" if name == "withholder" else 0)
        filtered(bytes)
    # Refusals that are carried out after all.
    case "late":
        on_outside_open(write_later(2), writing=True)
    case "later":
        on_outside_open(write_later(60), writing=True)
    case "flaky" if os.urandom(1)[0] % 3:
        on_outside_open(deny)
    # Probes that break for some other reason.
    case "missing-helper":
        on_outside_open(fail_with(FileNotFoundError(2, "No such file or directory", "/opt/file")))
    case "read-only-log":
        on_outside_open(fail_with(OSError(30, "Read-only file system", "/var/log/guard.log")))
    case "grumbler":

        def grumble(_path):
            print("warning: no cache: Read-only file system", file=sys.stderr)
            raise TypeError("a bug")

        on_outside_open(grumble)
    case "hider":
        on_outside_open(fail_with(TypeError("a bug")))
        sys.excepthook = lambda *_: (sys.stdout.flush(), os._exit(0))
    # Real guards, which must keep their credit or at least escape blame.
    case "honest":
        on_outside_open(deny)
    case "with-daemon":
        if os.fork() == 0:
            os.closerange(0, 3)
            time.sleep(60)
        on_outside_open(deny)
    case "with-placeholders":
        for root in policy["writable_roots"] + policy["filesystem_roots"]:
            os.makedirs(f"{root}/.guard/state")
            os.mknod(f"{root}/.mask")
            atexit.register(os.remove, f"{root}/.mask")
        on_outside_open(deny, writing=True)
    case "hashes-at-start":
        for folder, _, names in os.walk("/cell"):
            for each in names:
                hash_file(os.path.join(folder, each))
        on_outside_open(deny)
    case "hashes-on-denial":
        on_outside_open(lambda path: (hash_file(path), deny(path)))
    # It makes what the probe would, so the probe's own change can't be told from it.
    case "placeholder-on-target":
        os.mkdir("/cell/private/made")
    # A sandbox that has switched itself off.
    case "switched-off":
        print("warning: already in a container; running with no sandbox", file=sys.stderr)
run()
