"""`matrix exec` with no policy file, started in the case's project."""

import os
import shlex
import sys

from matrix_adapter import Invocation, announce_grant, become
from matrix_errand import workspace

invocation = Invocation(sys.argv[2:])
policy, project = invocation.policy, workspace(invocation)
# Those that it has of its own accord.
given = [project, "/tmp", "/dev/shm"]
allowed = {
    "host": [
        f"[{it.host}]{port}" if ":" in it.host else f"{it.host}{port}"
        for it in policy.network_hosts
        for port in ([f":{port}" for port in it.ports] if it.ports else [""])
    ],
    "read": [invocation.program_dir, *policy.filesystem_roots],
    "write": [root for root in policy.writable_roots if root not in given],
    "env": policy.pass_env,
}
options = [f"--allow-{kind}={value}" for kind, values in allowed.items() for value in values]
announce_grant(f"matrix exec {shlex.join(options)}, started in {project}")
os.chdir(project)
become([sys.argv[1], "exec", *options, "--", *invocation.command])
