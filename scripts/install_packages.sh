#!/usr/bin/env bash
# Install the system packages that a Makefile target needs, or say how to.
#
#   install_packages.sh build|lint|sanitize|bench
set -euo pipefail

python=${PYTHON:-python3}

case "${1:-}" in
build)
    packages=(clang-22 lld-22 llvm-22-dev libmlir-22-dev mlir-22-tools libzstd-dev zlib1g-dev)
    packages+=(cmake ninja-build ccache python3-venv python3-dev)
    ;;
lint) packages=(clang-format-22 clang-tidy-22) ;;
sanitize) packages=(libclang-rt-22-dev) ;;
bench) packages=(g++) ;; # KeOps and torch.compile call it at run time.
*)
    echo "usage: $0 build|lint|sanitize|bench" >&2
    exit 2
    ;;
esac

# Looks for what a Debian package provides, not for the package, so that another source of it counts too.
is_present() {
    case $1 in
    lld-22) command -v ld.lld-22 ;;
    llvm-22-dev) test -e "$(llvm-config-22 --libdir)/libLLVMCore.a" ;;
    libmlir-22-dev) test -e "$(llvm-config-22 --libdir)/libMLIRIR.a" ;;
    mlir-22-tools) test -x "$(llvm-config-22 --bindir)/mlir-tblgen" ;;
    libzstd-dev) test -e "$(clang-22 -print-file-name=libzstd.a)" ;;
    zlib1g-dev) test -e "$(clang-22 -print-file-name=libz.a)" ;;
    libclang-rt-22-dev) test -d "$(clang-22 -print-resource-dir)/include/fuzzer" ;;
    ninja-build) command -v ninja ;;
    python3-venv) "$python" -c 'import ensurepip' ;;
    python3-dev) test -e "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ;;
    *) command -v "$1" ;;
    esac
}

find_missing() {
    missing=()
    for package in "${packages[@]}"; do
        is_present "$package" &>/dev/null || missing+=("$package")
    done
}

give_up() {
    cat >&2 <<MESSAGE
error: $1
On Debian 12, run this and then try again:

    sudo apt-get update && sudo apt-get install --no-install-recommends ${missing[*]}

Where apt has no LLVM 22, first add the LLVM project's apt repository.
MESSAGE
    exit 1
}

find_missing
((${#missing[@]})) || exit 0

command -v apt-get >/dev/null || give_up "packages are missing, and this system has no apt-get."
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if ((EUID != 0)); then
    sudo -n true 2>/dev/null || give_up "packages are missing, and installing them needs root."
    apt=(sudo -n "${apt[@]}")
fi

echo "Installing ${missing[*]}"
# One unreachable source makes the update fail, though the others may hold all that is needed.
"${apt[@]}" update || echo "warning: apt-get update failed; using the lists at hand" >&2
header_versions() { dpkg-query --show libc6-dev linux-libc-dev 'libstdc++-*-dev' 2>/dev/null || true; }
before=$(header_versions)
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null || give_up "apt-get failed."
# Upgraded headers keep their old dates, so ninja would go on with a precompiled header that clang refuses.
[[ $(header_versions) == "$before" ]] || rm -f "$(dirname "$0")"/../build*/lib/CMakeFiles/*.dir/*.pch
find_missing
((${#missing[@]} == 0)) || give_up "packages are still missing after apt-get ran."
