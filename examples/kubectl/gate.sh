#!/usr/bin/env bash
# Usage: gate.sh FILE
# Creates the wait in FILE, prints its outcome, and exits 0 only if it succeeded.
set -euo pipefail

created=$(kubectl create --filename "${1:?usage: gate.sh FILE}" --output jsonpath='{.metadata.namespace}/{.metadata.name}')
wait=(--namespace "${created%/*}" "applicationwait/${created#*/}")

# Waiting for Succeeded would sit out the whole timeout on a wait that has failed.
# This timeout only guards against a missing controller: keep it above the wait's own.
kubectl wait "${wait[@]}" --for=condition=Finished --timeout=1h > /dev/null

outcome=$(kubectl get "${wait[@]}" --output jsonpath='{.status.phase} ({.status.reason}): {.status.message}')
echo "$outcome"
[[ $outcome == Succeeded* ]]
