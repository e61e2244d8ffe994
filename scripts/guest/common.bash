# shellcheck shell=bash
# Sourced by the scripts that use a guest. Their first arguments are ARCH and KERNEL.

# shellcheck source=scripts/ci/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/../ci/common.bash"

# shellcheck disable=SC2034 # The scripts use these.
guests=$repository/target/guests

# shellcheck disable=SC2034
choose_guest() {
    (($# >= 2)) || usage
    arch=$1 kernel=$2
    case $arch in
    amd64) machine=x86_64 processor=max qemu_package=qemu-system-x86 ;;
    arm64) machine=aarch64 processor=cortex-a72 qemu_package=qemu-system-arm ;;
    *) fail "the architecture is amd64 or arm64, not $arch" ;;
    esac
    case $kernel in
    6.1) kernel_package=linux-image-cloud-$arch ;;
    6.12) kernel_package=linux-image-6.12-cloud-$arch ;;
    *) fail "the kernel is 6.1 or 6.12, not $kernel" ;;
    esac
}

set_up_guest() {
    set_up_host
    local missing=()
    has "qemu-system-$machine" || missing+=("$qemu_package")
    has cpio || missing+=(cpio)
    PATH=$PATH:/usr/sbin has depmod || missing+=(kmod)
    # Debian's packages and the images are set up here, with the guest's own programs.
    [[ $machine == "$(uname -m)" ]] || has "qemu-$machine-static" || missing+=(qemu-user-static arch-test)
    install_packages "${missing[@]}"
}
