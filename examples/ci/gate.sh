#!/bin/sh
# Usage: gate.sh APP COMMIT
# Run it once COMMIT has been pushed to the branch that APP tracks.
# It exits 0 when APP runs that commit and is healthy, and 1 as soon as the deploy has failed.
set -eu

exec argo-wait app "${1:?usage: gate.sh APP COMMIT}" --revision "${2:?usage: gate.sh APP COMMIT}" --timeout 10m
