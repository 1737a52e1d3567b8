#!/usr/bin/env bash
# Usage: bash run-on-gpu.sh [VARIABLE=VALUE for make]...
# Builds the replay and runs it, first plainly and then under each tool of compute-sanitizer. Every run has a time-out.
set -uo pipefail
cd "$(dirname "$0")" || exit
export PTO_TIMEOUT=${PTO_TIMEOUT:-60}
declare -i failures=0

make replay "$@" || exit
make run "$@" || failures+=1
if command -v compute-sanitizer >/dev/null; then
    for tool in memcheck synccheck racecheck; do
        echo "== compute-sanitizer --tool $tool"
        sanitizer="compute-sanitizer --tool $tool --target-processes all --report-api-errors no --error-exitcode 1"
        PTO_TIMEOUT=$((10 * PTO_TIMEOUT)) make run UNDER="$sanitizer" "$@" || failures+=1
    done
else
    echo "compute-sanitizer is not on the PATH, so the replay has run only plainly."
fi
exit $((failures > 0))
