#!/usr/bin/env bash
# Writes the messages of the Python and Go libraries, which are committed so that their users need
# no compiler. Maven generates Java's as it builds. Comments are left out, so only a change to the
# calls themselves changes a file.
set -euo pipefail
cd "$(dirname "$0")"
cache=$PWD/../node_modules/.cache/ticketd-sdk
files=(ticketd/v1/id_service.proto ticketd/v1/number_service.proto)
go_packages=()
for file in "${files[@]}"; do go_packages+=("--go_opt=M$file=ticketd/sdk/go/ticketdv1"); done

# An old compiler on purpose: what it writes needs a protobuf runtime at least as new as itself.
protoc=$cache/grpcio-tools-1.71.0
[[ -d $protoc/grpc_tools ]] ||
  python3 -m pip install -q --disable-pip-version-check --root-user-action ignore \
    --no-deps --target "$protoc" grpcio-tools==1.71.0
protoc() { PYTHONPATH=$protoc python3 -m grpc_tools.protoc "$@"; }
go -C go build -o "$cache/protoc-gen-go" google.golang.org/protobuf/cmd/protoc-gen-go

protoc -I ../proto --include_imports -o "$cache/ticketd.binpb" "${files[@]}"
protoc --descriptor_set_in="$cache/ticketd.binpb" \
  --python_out=python/src --pyi_out=python/src \
  --plugin="$cache/protoc-gen-go" --go_out=go --go_opt=module=ticketd/sdk/go \
  "${go_packages[@]}" "${files[@]}"
