#!/bin/sh
# Usage: cancel.sh NAMESPACE NAME
set -eu
generation=$(kubectl -n "$1" get appwait "$2" -o jsonpath='{.metadata.generation}')
kubectl -n "$1" annotate appwait "$2" --overwrite "argo-wait.dev/cancel=$generation"
