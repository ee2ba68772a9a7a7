#!/usr/bin/env bash
# Installs a build, moves the prefix, and uses it through CMake and through pkg-config.
# usage: check.sh BUILD_FOLDER LIBDIR
set -euo pipefail
readonly build=$1 libdir=$2
consumer=$(realpath "$(dirname "$0")/consumer")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
readonly prefix=$scratch/moved
unset LD_LIBRARY_PATH DESTDIR

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Where the plug-in was built, the programs must find it in the moved prefix.
export INGOT_DEVICE=host
if [[ -e $build/lib/libingot-cpu.so ]]; then INGOT_DEVICE=cpu; fi

check_consumer() {
  [[ $(ldd "$1") == *"=> $prefix/"* ]] || fail "$1 does not use the moved library"
  [[ $("$1") == 385 ]] || fail "$1 did not print the sum of the first ten squares"
}

"$CMAKE" --install "$build" --prefix "$scratch/installed" >/dev/null
mv "$scratch/installed" "$prefix"

"$CMAKE" -S "$consumer" -B "$scratch/cmake" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
"$CMAKE" --build "$scratch/cmake"
check_consumer "$scratch/cmake/consumer"

read -ra flags < <(PKG_CONFIG_PATH=$prefix/$libdir/pkgconfig pkg-config --cflags --libs ingot)
"$CXX" -std=c++20 -Wall -Wextra -Wpedantic -Werror "$consumer/main.cpp" "${flags[@]}" -o "$scratch/consumer"
check_consumer "$scratch/consumer"

"$prefix/bin/ingot" devices | grep "^$INGOT_DEVICE .*(the default)" >/dev/null || fail "the command does not find $INGOT_DEVICE"

# GPU servers get these as they are, with no packages to go with them.
shopt -s nullglob
for file in "$prefix"/bin/* "$prefix/$libdir"/libingot.so "$prefix/$libdir"/libingot-{cuda,rocm}*.so; do
  if ldd "$file" | grep -vE "vdso|ld-linux|lib(c|m|dl|pthread|gcc_s|stdc\+\+|[at]san|ubsan)\.so|libingot\.so\.[0-9]+ => $prefix/"; then
    fail "$file needs the libraries above"
  fi
done
echo "The moved prefix works on $INGOT_DEVICE, through CMake and pkg-config."
