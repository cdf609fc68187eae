"""Prints an ID for each sequence name on stdin.

python3 -m venv .venv && . .venv/bin/activate && pip install -r requirements.txt
python -m grpc_tools.protoc -I ../../proto --python_out=. --grpc_python_out=. \
    ticketd/v1/id_service.proto
echo default | python main.py 127.0.0.1:50051       # a proxy, or one server
echo default | python main.py dns:///ticketd:50051  # every server, directly
"""

import sys
from pathlib import Path

import grpc

from ticketd.v1.id_service_pb2 import NextRequest
from ticketd.v1.id_service_pb2_grpc import IdServiceStub

DIRECT = {
    "grpc.service_config": Path(__file__).with_name("service-config.json").read_text(),
    # A frozen server is dropped within 2 s, so its calls have time left for a retry.
    "grpc.keepalive_time_ms": 1000,
    "grpc.keepalive_timeout_ms": 1000,
    "grpc.http2.ping_timeout_ms": 1000,  # without it, the line above has no effect
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_pings_without_data": 0,
}


def main(target: str) -> None:
    options = list(DIRECT.items()) if target.startswith("dns:") else []
    with grpc.insecure_channel(target, options) as channel:
        ids = IdServiceStub(channel)
        for line in sys.stdin:
            try:
                response = ids.Next(NextRequest(sequence=line.strip()), timeout=5)
                print(response.id, flush=True)
            except grpc.RpcError as error:
                print("failed:", error.code().name, error.details(), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: echo SEQUENCE | python main.py TARGET")
    main(sys.argv[1])
