#!/usr/bin/env bash
# The libraries' own tests, after build.sh. Some have clocks, but wide margins.
set -euo pipefail
cd "$(dirname "$0")/../../sdk"

(cd python && ../../node_modules/.cache/ticketd-python/bin/pytest -q -p no:cacheprovider)
go -C go test -race .
MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1" mvn -B -q -f java test
