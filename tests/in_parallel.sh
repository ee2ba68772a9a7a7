#!/usr/bin/env bash
# Runs a test program's cases in batches, with a process for each core. Shows what was skipped, and the batches that fail.
#   tests/in_parallel.sh [WRAPPER...] PROGRAM [DOCTEST FLAGS...]
set -uo pipefail

# A process pays for opening its device. Larger batches would leave cores idle at the end.
export batch_size=8

# The slow cases are neighbours in every order but a shuffled one.
run_batch() {
  local first=$1 log
  shift
  set -- "$@" --order-by=rand --rand-seed=1 --first="$first" --last=$((first + batch_size - 1))
  if log=$("$@" 2>&1); then
    grep 'skipped:' <<<"$log" || true
  else
    printf '%s\nFailed with status %s: %s\n' "$log" $? "$*"
    return 1
  fi
}
export -f run_batch

listing=$("$@" --count 2>&1) || { status=$?; echo "$listing"; exit $status; }
cases=$(grep -oP 'passing the current filters: \K[1-9]\d*' <<<"$listing") || { echo "No case matches"; exit 1; }
grep '^Testing' <<<"$listing"
seq 1 $batch_size "$cases" | xargs -P "$(nproc)" -I@first@ bash -c 'run_batch "$@"' - @first@ "$@" || exit 1
echo "$cases cases passed in $SECONDS s"
