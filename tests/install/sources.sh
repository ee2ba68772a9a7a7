#!/usr/bin/env bash
# Builds a user's project with ingot's sources in it: from a git URL, and from a folder.
# usage: sources.sh SOURCE_FOLDER BUILD_FOLDER BEST_DEVICE CMAKE_OPTION...
source "$(dirname "$0")/common.sh"
readonly root=$1 build=$2 device=$3
shift 3
readonly options=("$@")

in_checkout=$(realpath --relative-base "$root" "$build")
if [[ ${CI:-} != true ]]; then
  if [[ $in_checkout == /* ]] || ! grep -q '^CMAKE_CXX_COMPILER_LAUNCHER:.*ccache' "$build/CMakeCache.txt"; then
    echo "Skipped: it would compile the whole library again, unless the build uses ccache and lies in the checkout"
    exit
  fi
fi

# The working tree as it is, committed or not.
commit_sources() {
  export GIT_DIR=$scratch/ingot.git GIT_CONFIG_GLOBAL=/dev/null
  git init --quiet --bare --initial-branch main
  git -C "$root" --work-tree . add --all
  git -C "$root" --work-tree . -c user.name=test -c user.email= commit --quiet --message "The sources under test"
}

# Both projects find the sources where FetchContent has put them.
readonly clone=$scratch/fetched/_deps/ingot-src
export CCACHE_BASEDIR=$clone USUAL_FOLDER=$clone/$in_checkout

# usage: check_project NAME DEVICE CMAKE_OPTION
check_project() {
  local folder=$scratch/$1
  quietly "$CMAKE" -S "$consumer" -B "$folder" -G Ninja "$3" -DINGOT_PLUG_INS="${2/host/none}" "${options[@]}" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(realpath "$(dirname "$0")/cached.sh")"
  mkdir -p "$USUAL_FOLDER"
  quietly "$CMAKE" --build "$folder" --target consumer --parallel "$(nproc)"
  check_program "$folder/consumer" "$folder" "$2"
}

(commit_sources)
check_project fetched "$device" -DINGOT_URL="file://$scratch/ingot.git"
check_project added host -DINGOT_FOLDER="$clone"
echo "FetchContent works on $device, and add_subdirectory on host."
