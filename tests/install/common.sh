# What the scripts here share: a scratch folder outside the checkout, and the check of a user's program.
set -euo pipefail
shopt -s nullglob
consumer=$(realpath "$(dirname "$0")/consumer")
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
cp -r "$consumer" "$scratch/consumer"
readonly consumer=$scratch/consumer
unset LD_LIBRARY_PATH DESTDIR

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Shows a command's output only if it fails.
quietly() { "$@" >"$scratch/log" 2>&1 || fail "$* said: $(<"$scratch/log")"; }

# usage: check_program PROGRAM FOLDER_WITH_ITS_LIBRARY DEVICE
check_program() {
  [[ $(ldd "$1") == *"libingot.so."?" => $2/"* ]] || fail "$1 does not use the library in $2"
  [[ $(INGOT_DEVICE=$3 "$1" || echo failed) == "385 on $3" ]] || fail "$1 did not sum the first ten squares on $3"
}
