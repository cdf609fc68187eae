#!/usr/bin/env bash
# Generates the stubs of the Go, Python and Java examples, and builds them.
# With --lint, it also runs each language's linter and format check.
set -euo pipefail
cd "$(dirname "$0")/../../examples"
lint=${1:-}

build_go() {
  cd go
  # Unoptimized, gRPC compiles in much less time.
  export CGO_ENABLED=0 GOFLAGS="${GOFLAGS:-} '-gcflags=all=-N -l -dwarf=false'"
  go generate
  go build
  [[ $lint ]] || return 0
  go vet .
  diff main.go <(gofmt main.go)
}

build_python() {
  cd python
  # Out of the way of the JavaScript linters.
  local venv=../../node_modules/.cache/ticketd-python
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check -r requirements.txt -r requirements-dev.txt
  "$venv/bin/python" -m grpc_tools.protoc -I ../../proto --python_out=. --grpc_python_out=. \
    ticketd/v1/id_service.proto
  [[ $lint ]] || return 0
  "$venv/bin/ruff" check -q main.py
  "$venv/bin/ruff" format -q --diff main.py
}

build_java() {
  cd java
  # Maven ends before the optimizing compiler has paid for itself.
  MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1" \
    mvn -B -q package ${lint:+spotless:check checkstyle:check}
}

declare -A builds
for language in go python java; do
  "build_$language" &
  builds[$language]=$!
done
status=0
for language in "${!builds[@]}"; do
  wait "${builds[$language]}" || { echo "examples/$language failed; see above." >&2; status=1; }
done
exit $status
