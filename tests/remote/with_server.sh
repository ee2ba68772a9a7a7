#!/usr/bin/env bash
# Runs a command whose default device is DEVICE behind a new server, on a free loopback port.
# usage: with_server.sh INGOT DEVICE COMMAND...
set -euo pipefail
ingot=$1 device=$2
shift 2

INGOT_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
export INGOT_TOKEN INGOT_CACHE=${INGOT_CACHE:-off}
unset INGOT_TLS_CA
exec {announcement}< <(exec "$ingot" serve --device "$device" --listen 127.0.0.1:0)
server=$!
trap 'kill "$server" 2>/dev/null' EXIT
read -r -u "$announcement" _ name _

INGOT_DEVICE=$name "$@"
kill -TERM "$server"
wait "$server"
trap - EXIT
