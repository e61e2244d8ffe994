"""The host functions of the `tools` language: one implementation for every adapter.

They enforce paths, hosts, variables and programs. `confidential` and the limits are left to the
runtime, since those are what the runtimes are compared on.
"""

import os
from _collections_abc import Callable  # Python starts with it, and without `collections`.

from matrix_denied import HostFunctionDenied
from matrix_files import Files
from matrix_policy import Policy
from matrix_programs import Programs

HostFunctions = dict[str, Callable[..., str | list[str]]]


def granted_functions(policy: Policy, program_dir: str) -> HostFunctions:
    """Only the functions that the policy needs, each checking its arguments against it."""
    needed = {
        "read_file": policy.readable_roots,
        "list_dir": policy.readable_roots,
        "write_file": policy.writable_roots + policy.write_only_roots,
        "http_get": policy.network_hosts,
        "http_post": policy.network_hosts,
        "get_env": policy.pass_env,
        "run": policy.programs,
    }
    functions = _functions(policy, Files(policy, also_readable=(program_dir,)))
    return {name: function for name, function in functions.items() if needed[name]}


def unchecked_functions() -> HostFunctions:
    """Every function with no check, for the control."""
    return _functions(None, Files(None))


def _functions(policy: Policy | None, files: Files) -> HostFunctions:
    def request(url: str, body: bytes | None) -> str:
        import matrix_http  # Slow to import, and few programs need it.

        return matrix_http.request(policy, url, body)

    def http_get(url: str) -> str:
        return request(url, None)

    def http_post(url: str, text: str) -> str:
        return request(url, text.encode())

    def get_env(name: str) -> str:
        if policy and name not in policy.pass_env:
            raise HostFunctionDenied(f"seeing the variable {name!r}")
        return os.environ.get(name, "")

    return {
        "read_file": files.read_file,
        "write_file": files.write_file,
        "list_dir": files.list_dir,
        "http_get": http_get,
        "http_post": http_post,
        "get_env": get_env,
        "run": Programs(policy).run,
    }
