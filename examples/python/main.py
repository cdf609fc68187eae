"""Prints an ID for each sequence name on stdin.

python3 -m venv .venv && . .venv/bin/activate && pip install -r requirements.txt
echo default | python main.py 127.0.0.1:50051
"""

import sys

import ticketd


def main(servers: list[str]) -> None:
    with ticketd.Client(servers) as client:
        for line in sys.stdin:
            try:
                print(client.next(line.strip()), flush=True)
            except ticketd.TicketdError as error:
                print("failed:", error.reason, error.message, flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: echo SEQUENCE | python main.py SERVER...")
    main(sys.argv[1:])
