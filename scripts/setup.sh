#!/usr/bin/env bash
# Installs what is missing for these purposes: build, test, sanitizers, lint, package, reference. Says nothing if all is there.
#   SETUP=no             installs nothing
#   LLVM_REPOSITORY=yes  allows adding apt.llvm.org, where the system's packages lack LLVM 22
set -euo pipefail
cd "$(dirname "$0")/.."

readonly llvm=22
readonly venv=.venv

say() { echo "setup: $*" >&2; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    say "there is no sudo, so run this as root, or set SETUP=no to go on without it: $*"
    exit 1
  fi
}

not_installed() {
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || echo "$package"
  done
}

lists_are_fresh=false
refresh_lists() {
  # One unreachable source should not stop us: installing will tell whether it mattered.
  $lists_are_fresh || as_root apt-get update -qq || say "some package lists could not be refreshed"
  lists_are_fresh=true
}

apt_install() {
  if ! command -v apt-get >/dev/null; then
    say "there is no apt here, so these Debian packages or their like are up to you: $*"
    return
  fi
  local missing
  mapfile -t missing < <(not_installed "$@")
  ((${#missing[@]} > 0)) || return 0
  say "installing with apt: ${missing[*]}"
  refresh_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# A new source of packages is trusted with the whole system, so it is never added unasked.
may_add_llvm_repository() {
  local answer=${LLVM_REPOSITORY:-}
  if [[ -z $answer && -t 0 ]]; then
    read -r -p "setup: this system's packages lack LLVM $llvm. Add LLVM's own repository, apt.llvm.org? [y/N] " answer
  fi
  [[ $answer == [yY]* ]]
}

add_llvm_repository() {
  local key=/usr/share/keyrings/apt.llvm.org.asc list=/etc/apt/sources.list.d/llvm-$llvm.list release
  release=$(. /etc/os-release && echo "${UBUNTU_CODENAME:-$VERSION_CODENAME}")
  apt_install ca-certificates curl
  say "adding $list and $key"
  as_root curl -fsSL -o "$key" https://apt.llvm.org/llvm-snapshot.gpg.key
  echo "deb [signed-by=$key] https://apt.llvm.org/$release/ llvm-toolchain-$release-$llvm main" |
    as_root tee "$list" >/dev/null
  lists_are_fresh=false
}

# Installs packages that come with LLVM, or says what has to do without them.
llvm_install() {
  local purpose=$1
  shift
  if command -v apt-get >/dev/null && [[ -n $(not_installed "$@") ]]; then
    refresh_lists
    if ! apt-cache show "llvm-$llvm-dev" &>/dev/null; then
      if ! may_add_llvm_repository; then
        say "going on without $purpose: apt has no LLVM $llvm. Set LLVM_REPOSITORY=yes to get it from apt.llvm.org"
        return
      fi
      add_llvm_repository
    fi
  fi
  apt_install "$@"
}

# Installs third_party/requirements-NAME.txt into a prefix, unless the copy kept from last time is the same.
pip_install() {
  local requirements=third_party/requirements-$1.txt prefix=${2:-$venv}
  local installed=$prefix/${requirements##*/}
  cmp -s "$requirements" "$installed" && return
  if [[ ! -x $prefix/bin/pip ]]; then
    apt_install python3 python3-venv
    python3 -m venv "$prefix"
  fi
  say "installing with pip into $prefix: $(grep -v '^#' "$requirements" | paste -sd ' ')"
  "$prefix/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
  cp "$requirements" "$installed"
}

# Without a toolkit, NVIDIA's wheels serve as one. CMake looks for them behind this link.
provide_nvrtc() {
  for toolkit in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /opt/cuda /usr; do
    [[ -n $toolkit && -f $toolkit/include/nvrtc.h ]] && return
  done
  pip_install cuda
  ln -sfnr "$venv"/lib/python*/site-packages/nvidia/cu13 "$venv/cuda"
}

# Installs third_party/packages-NAME.txt from conda-forge into $venv/NAME, or says what has to do without them.
conda_install() {
  local packages=third_party/packages-$1.txt prefix=$PWD/$venv/$1 purpose=$2 installer specifications
  cmp -s "$packages" "$prefix/packages.txt" && return
  if ! installer=$(type -P micromamba || type -P mamba || type -P conda); then
    say "going on without $purpose: there is no micromamba, mamba or conda to install $packages"
    return
  fi
  mapfile -t specifications < <(grep -v '^#' "$packages")
  say "installing from conda-forge into $venv/$1: ${specifications[*]}"
  rm -rf "$prefix"
  if "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${specifications[@]}" >/dev/null; then
    cp "$packages" "$prefix/packages.txt"
  else
    say "going on without $purpose: $packages could not be installed"
  fi
}

provide_shader_tools() {
  conda_install shaders "the vulkan and wgpu devices, and the tests of rocm"
  # Mesa keys its shader cache by the driver file's time, which is that of the install. With the package's own time,
  # every checkout shares the entries.
  local lavapipe=$venv/shaders/lib/libvulkan_lvp.so
  if [[ -f $lavapipe ]]; then
    touch -d "@$(grep -oP '"timestamp": \K\d{10}' "$venv"/shaders/conda-meta/mesa-lavapipe-*.json)" "$lavapipe"
  fi
}

set_up_build() {
  apt_install g++ make cmake ninja-build libfmt-dev nlohmann-json3-dev libxxhash-dev libcli11-dev doctest-dev
  apt_install libpcre2-dev curl ca-certificates # for the GPT-2 example
  apt_install libgrpc++-dev libprotobuf-dev libssl-dev protobuf-compiler-grpc # for remote devices
  llvm_install "the cpu device" "llvm-$llvm-dev" "libmlir-$llvm-dev" "mlir-$llvm-tools" libtbb-dev zlib1g-dev libzstd-dev
  if command -v nvidia-smi >/dev/null; then provide_nvrtc; fi
  if [[ -d /usr/share/vulkan/icd.d || -d /etc/vulkan/icd.d ]]; then provide_shader_tools; fi
}

set_up_test() {
  apt_install ccache pkg-config git openssl
  apt_install libopenmpi-dev openmpi-bin
  set_up_package
  llvm_install "the check of what is exported" "clang-$llvm"
  pip_install test
  provide_nvrtc # Even with no GPU, the tests compile the CUDA kernels.
  provide_shader_tools
  conda_install torch "the torch device, and the check against PyTorch"
  # conda-forge's transformers would bring Arrow and pandas along.
  if [[ -x $venv/torch/bin/pip ]]; then pip_install torch "$venv/torch"; fi
}

set_up_sanitizers() { llvm_install "the sanitizers and fuzzers" "clang-$llvm" "libclang-rt-$llvm-dev" "lld-$llvm"; }

set_up_package() { apt_install dpkg-dev file; }

set_up_reference() { apt_install doxygen; }

set_up_lint() {
  apt_install git
  llvm_install "the C++ linters" "clang-format-$llvm" "clang-tidy-$llvm"
  pip_install lint
}

[[ ${SETUP:-} != no ]] || exit 0
for purpose; do
  case $purpose in
    build | test | sanitizers | lint | package | reference) "set_up_$purpose" ;;
    *) say "'$purpose' is none of build, test, sanitizers, lint, package and reference" && exit 2 ;;
  esac
done
