"""Prints the shop's events as they happen. Usage: subscriber.py AMQP_URL [PATTERN]"""

import json
import sys

import pika


def main(url: str, pattern: str = "#") -> None:
    channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
    # This queue ends with the program. To miss nothing, give it a name and make it durable.
    queue = str(channel.queue_declare("", exclusive=True).method.queue)
    channel.queue_bind(queue, "sagashop", pattern)
    print("listening", file=sys.stderr)
    for _method, _properties, body in channel.consume(queue, auto_ack=True):
        event = json.loads(body)
        print(event["id"], event["type"], json.dumps(event["data"]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
