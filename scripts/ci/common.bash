# shellcheck shell=bash
# Sourced by the steps of the workflows. They work in the current folder.

# shellcheck source=scripts/setup.bash
source "$(dirname "${BASH_SOURCE[0]}")/../setup.bash"

# shellcheck disable=SC2034 # The steps use it.
engines=(embedded docker)
# shellcheck disable=SC2034
rust_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$repository/Cargo.toml")

usage() {
    sed -n 's/^# Usage:/usage:/p' "$0" >&2
    exit 2
}

matrix() {
    if [[ -n ${MATRIX_BINARY:-} ]]; then
        "$MATRIX_BINARY" "$@"
    else
        cargo run --release --locked --quiet --manifest-path "$repository/Cargo.toml" -- "$@"
    fi
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# A workflow's logs and artifacts are public, and a night may hold an escape that nobody has reviewed.
# This takes the passphrase out of the environment, so that no later program gets it.
take_review_key() {
    [[ -n ${MATRIX_REVIEW_KEY:-} ]] || fail "MATRIX_REVIEW_KEY is not set; see docs/ci.md#setting-up-the-nightly"
    review_key=$MATRIX_REVIEW_KEY
    unset MATRIX_REVIEW_KEY
}

# From stdin to stdout: -e encrypts, and -d decrypts.
with_review_key() { openssl enc "$1" -aes-256-cbc -pbkdf2 -iter 600000 -pass fd:3 3<<<"$review_key"; }

# Adds stdin to the job's page, or prints it where there is none.
add_to_summary() {
    if [[ -n ${GITHUB_STEP_SUMMARY:-} ]]; then cat >>"$GITHUB_STEP_SUMMARY"; else cat; fi
}
