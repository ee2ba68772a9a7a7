#!/usr/bin/env bash
# Packages a build, unpacks the packages elsewhere, and uses them through CMake and through pkg-config.
# usage: packages.sh BUILD_FOLDER LIBDIR VERSION BEST_DEVICE
source "$(dirname "$0")/common.sh"
readonly build=$1 libdir=$2 version=$3 device=$4 packages=$scratch/packages

check_archives() {
  quietly "$CPACK" --config "$build/CPackConfig.cmake" -G TGZ -B "$packages"
  for archive in "$packages"/*.tar.gz; do tar -xf "$archive" -C "$scratch"; done
  local prefix=$scratch/moved flags
  mv "$scratch/ingot-$version-"* "$prefix"

  read -ra flags < <(PKG_CONFIG_PATH=$prefix/$libdir/pkgconfig pkg-config --cflags --libs ingot)
  "$CXX" -std=c++20 -Wall -Wextra -Wpedantic -Werror "$consumer/main.cpp" "${flags[@]}" -o "$scratch/program"
  check_program "$scratch/program" "$prefix" "$device"
  [[ $(INGOT_DEVICE=$device "$prefix/bin/ingot" devices) =~ $device\ .*"(the default)" ]] ||
    fail "the command does not find $device"

  # GPU servers get these as they are, with no packages to go with them.
  for file in "$prefix"/bin/* "$prefix/$libdir"/libingot.so "$prefix/$libdir"/libingot-{cuda,rocm}*.so; do
    if ldd "$file" | grep -vE "vdso|ld-linux|lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so|libingot\.so\.. => $prefix/"; then
      fail "$file needs the libraries above"
    fi
  done
}

depends_of() { dpkg-deb --field "$packages/ingot-$1_"*.deb Depends; }
unpack() { dpkg-deb --extract "$packages/ingot-$1_"*.deb "$scratch/root"; }

check_debian_packages() {
  quietly "$CPACK" --config "$build/CPackConfig.cmake" -G DEB -B "$packages"
  for file in "$packages"/*.deb; do
    [[ $file == */ingot-core_* || $(dpkg-deb --field "$file" Depends) == *"ingot-core (= $version)"* ]] ||
      fail "$file does not depend on this version of the core"
  done
  [[ $(depends_of core) == *libstdc++* && $(depends_of core) != *tbb* ]] || fail "the core needs $(depends_of core)"

  local prefix=$scratch/root/usr program=$scratch/build/consumer
  unpack core
  [[ -z $(find "$prefix" -name 'libingot-*') ]] || fail "the core has a plug-in in it"
  quietly "$CMAKE" -S "$consumer" -B "$scratch/build" -DCMAKE_PREFIX_PATH="$prefix"
  quietly "$CMAKE" --build "$scratch/build"
  check_program "$program" "$prefix" host
  [[ $(INGOT_DEVICE=cpu "$program" 2>&1) == *"libingot-cpu.so was not found"* ]] || fail "a missing plug-in is not named"

  [[ $device == cpu ]] || return 0
  [[ $(depends_of cpu) == *libtbb* && $(depends_of cpu) != *llvm* ]] || fail "cpu needs $(depends_of cpu)"
  unpack cpu
  check_program "$program" "$prefix" cpu
}

check_archives
echo "The archives work on $device, through pkg-config."
if [[ -z $(type -P dpkg-shlibdeps) && ${CI:-} != true ]]; then
  echo "Skipped: Debian packages need dpkg-dev"
else
  check_debian_packages
  echo "The Debian packages work on $device, through find_package."
fi
