#!/bin/sh
# Usage: retry.sh NAMESPACE NAME
set -eu
attempt=$(kubectl -n "$1" get appwait "$2" -o jsonpath='{.status.attempt}')
kubectl -n "$1" patch appwait "$2" --type merge -p "{\"spec\": {\"attempt\": $((${attempt:-0} + 1))}}"
