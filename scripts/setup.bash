# shellcheck shell=bash
# Sourced by every script here. Each function checks first, and installs only what is missing.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$repository/target/tools

notice() { printf '%s\n' "$*" >&2; }
fail() { notice "error: $*"; exit 3; }
has() { command -v "$1" >/dev/null; }
python_has() { python3 -c "import $1" 2>/dev/null; }

install_packages() {
    (($#)) || return 0
    notice "Missing host packages: $*"
    has apt-get || fail "install your distribution's equivalents of these Debian packages, then run this again"
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    if ((EUID != 0)); then
        has sudo || fail "as root, run: apt-get install $*"
        as_root=(sudo "${as_root[@]}")
    fi
    # One unreachable source fails the update, though the install may not need it.
    "${as_root[@]}" apt-get update -qq >&2 || notice "apt-get update failed; trying the install anyway"
    "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "$@" >&2 ||
        fail "the install failed; as root, run: apt-get install $*"
}

# What building `matrix`, building images and running cells need.
set_up_host() {
    [[ $(uname -s) == Linux ]] || fail "matrix needs Linux; use a Linux virtual machine or WSL 2"
    local missing=()
    has bwrap || missing+=(bubblewrap)
    has openssl || missing+=(openssl)
    has mmdebstrap || missing+=(mmdebstrap)
    has gpg || missing+=(gpg) # mmdebstrap chooses the keyring with it
    has cc || missing+=(gcc libc6-dev)
    python_has pip || missing+=(python3-pip)
    compgen -G '/usr/share/keyrings/debian-archive-keyring.*' >/dev/null || missing+=(debian-archive-keyring)
    install_packages "${missing[@]}"
    set_up_rust
}

set_up_rust() {
    local needed found
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$repository/Cargo.toml")
    # A fresh rustup install is not on PATH until the next login.
    has cargo || PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    found=$(cargo --version 2>/dev/null | cut -d' ' -f2) ||
        fail "Rust $needed or newer is missing; install it from https://rustup.rs, then run this again"
    printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet ||
        fail "Rust $found is older than $needed; run \`rustup update stable\`, or see https://rustup.rs"
}

# What only the tests need.
set_up_tests() {
    local missing=()
    has ssh-keygen || missing+=(openssh-client)
    # Ubuntu packages Chromium only as a snap, and its hosted runners may have Chrome instead.
    has chromium || has google-chrome || grep --quiet --ignore-case ubuntu /etc/os-release || missing+=(chromium)
    has podman || missing+=(podman)
    # The everyday jobs of `matrix exec`.
    local program
    for program in curl git make npm perl; do
        has "$program" || missing+=("$program")
    done
    /usr/bin/python3 -c 'import ensurepip, pytest' 2>/dev/null || missing+=(python3-venv python3-pytest)
    has firejail || missing+=(firejail)
    has socat || missing+=(socat) # Claude Code's sandbox needs it
    install_packages "${missing[@]}"
}

# The pinned tools of scripts/tools.txt, in a virtual environment that goes first on PATH.
set_up_tools() {
    local pins=$repository/scripts/tools.txt
    if ! cmp --silent "$pins" "$tools/installed.txt" || ! "$tools/bin/mypy" --version &>/dev/null; then
        python_has ensurepip || install_packages python3-venv
        notice "Installing the tools of scripts/tools.txt in target/tools"
        python3 -m venv --clear "$tools"
        "$tools/bin/pip" install --quiet --disable-pip-version-check --requirement "$pins" >&2
        cp "$pins" "$tools/installed.txt"
    fi
    PATH=$tools/bin:$PATH
}

# What mmdebstrap takes in place of its own sources, a line each, as `matrix` reads the variable.
debian_sources() {
    sed -E 's#^ *([^ ]+://[^ ]*[^/ ])/* *$#deb \1 bookworm main\ndeb \1-security bookworm-security main#; /^ *$/d' \
        <<<"${MATRIX_DEBIAN_MIRROR:-}"
}
