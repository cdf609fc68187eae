#!/usr/bin/env bash
# Builds the libraries in sdk/, and the drivers, benchmarks and examples that use them.
#   build.sh [--check] [python] [go] [java]
# --check also runs each language's linter and type checker, and fails if the committed messages are
# out of date. Nothing here has a clock, so it may run at the lowest priority.
set -euo pipefail
cd "$(dirname "$0")/../.."
check=
[[ ${1:-} != --check ]] || { check=1 && shift; }
(($# > 0)) || set -- python go java

# Out of the way of the JavaScript linters. built.ts has the same paths.
out=$PWD/node_modules/.cache/ticketd-sdk
venv=$PWD/node_modules/.cache/ticketd-python
drivers=$PWD/test/conformance/drivers
bench=$PWD/tools/bench/languages
mkdir -p "$out"

build_python() {
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  # fastfpe is for secrets.test.ts, and python-stdnum for check-digits.test.ts.
  "$venv/bin/pip" install -q --disable-pip-version-check \
    -r sdk/python/requirements-dev.txt fastfpe==0.2.1 python-stdnum==2.2 -e sdk/python
  [[ $check ]] || return 0
  local ruff=(--no-cache --config sdk/python/pyproject.toml -q)
  local folders=(sdk/python examples/python test/conformance test/languages "$bench")
  "$venv/bin/ruff" check "${ruff[@]}" "${folders[@]}"
  "$venv/bin/ruff" format --diff "${ruff[@]}" "${folders[@]}"
  cd sdk/python
  "$venv/bin/mypy" --cache-dir "$out/mypy" src ../../examples/python
}

build_go() {
  cd sdk/go
  go build -race -o "$out/go-driver" "$drivers/driver.go"
  go build -o "$out/go-prefetch" "$bench/prefetch.go"
  go build -o "$out/go-number-documents" "$bench/number_documents.go"
  go -C ../../examples/go build -o "$out/go-example"
  [[ $check ]] || return 0
  diff /dev/null <(gofmt -d . ../../examples/go "$drivers" "$bench")
  go mod tidy -diff
  go vet -race ./...
  go run honnef.co/go/tools/cmd/staticcheck@v0.8.2 .
}

build_java() {
  # Maven ends before the optimizing compiler has paid for itself.
  export MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1"
  local goals=(-Dmaven.test.skip)
  [[ ! $check ]] || goals=(-DskipTests spotless:check checkstyle:check)
  mvn -B -q -f sdk/java install "${goals[@]}"
  mvn -B -q -f examples/java package "${goals[@]}" -Dmdep.overWriteReleases
  mvn -B -q -f examples/spring package -Dmaven.test.skip -Dmaven.jar.forceCreation
  rm -rf "$out/lib" "$out/classes"
  mvn -B -q -f test/languages dependency:copy-dependencies -DoutputDirectory="$out/lib"
  javac -Xlint:all,-path,-classfile -Werror -proc:none -cp "$out/lib/*" -d "$out/classes" "$drivers"/*.java "$bench"/*.java
}

if [[ $check ]]; then
  generated=(sdk/go/ticketdv1/*.pb.go sdk/python/src/ticketd/v1/*_pb2.py*)
  generated+=(sdk/go/reasons.go sdk/java/src/main/java/ticketd/Reason.java)
  before=$(cksum "${generated[@]}")
  sdk/generate.sh
  if [[ $(cksum "${generated[@]}") != "$before" ]]; then
    echo "The messages in sdk/ were out of date. Commit what sdk/generate.sh has written." >&2
    exit 1
  fi
fi
for language; do ("build_$language"); done
