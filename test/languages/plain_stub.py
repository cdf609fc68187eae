"""plain_stub.py TARGET [SERVICE_CONFIG]: a caller with no library, set up as the manual says.

It prints an ID of `default`, or a failure, for each line of its stdin.
"""

import sys

import grpc

from ticketd.v1.id_service_pb2 import NextRequest, NextResponse

KEEPALIVE = [
    ("grpc.keepalive_time_ms", 1000),
    ("grpc.keepalive_timeout_ms", 1000),
    ("grpc.http2.ping_timeout_ms", 1000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]

target, *config = sys.argv[1:]
options = [("grpc.service_config", *config), *KEEPALIVE] if config else []
call = grpc.insecure_channel(target, options).unary_unary(
    "/ticketd.v1.IdService/Next", NextRequest.SerializeToString, NextResponse.FromString
)
for _ in sys.stdin:
    try:
        print(call(NextRequest(sequence="default"), timeout=5).id, flush=True)
    except grpc.RpcError as error:
        print("failed:", error.code().name, error.details(), flush=True)
