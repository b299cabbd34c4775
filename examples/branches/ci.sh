#!/bin/sh
# Usage: ci.sh APP
# The last step of a monorepo's pipeline. Run it in the checkout, once its commit has been pushed.
# It passes when APP runs that commit, or a later one that contains it.
set -eu

exec argo-wait app "${1:?usage: ci.sh APP}" --revision "$(git rev-parse HEAD)" --or-later --timeout 10m
