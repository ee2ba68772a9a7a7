#!/usr/bin/env bash
# Runs fuzzers side by side, and keeps what they learn for the next time.
# usage: fuzz.sh BUILD_FOLDER SECONDS [NAME...]
set -euo pipefail
readonly build=$1 seconds=$2
shift 2
if (($# == 0)); then
  programs=("$build"/bin/ingot-fuzz-*)
  set -- "${programs[@]##*/ingot-fuzz-}"
fi

fuzz() {
  local folder=$build/fuzz/$1 TIMEFORMAT="%0U s of user time and %0S s of system time" times
  mkdir -p "$folder/corpus"
  if times=$({ time "$build/bin/ingot-fuzz-$1" -max_total_time="$seconds" -timeout=120 -artifact_prefix="$folder/" \
    "$folder/corpus" &>"$folder/log"; } 2>&1); then
    echo "$1: clean. $(grep ^Done "$folder/log"), with $times"
  else
    echo "$1: FAILED. $folder/log has the report, and names the file with the input"
    return 1
  fi
}

children=()
for name; do
  fuzz "$name" &
  children+=($!)
done
status=0
for child in "${children[@]}"; do wait "$child" || status=1; done
exit $status
