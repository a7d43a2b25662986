"""A poll loop that commits after each record. In mode forgetful it never commits the second half."""

import os
import time

from confluent_kafka import Consumer

records = int(os.environ["RECORDS"])


def ledger(step, offset):
    print("ledger", step, offset, time.time_ns() // 1_000_000, flush=True)


consumer = Consumer(
    {
        "bootstrap.servers": os.environ["BROKERS"],
        "group.id": os.environ["GROUP"],
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
    }
)
consumer.subscribe([os.environ["TOPIC"]])
position = 0
while position < records:
    message = consumer.poll(0.2)
    if message is None or message.error():
        continue
    offset = message.offset()
    assert offset is not None
    ledger("begin", offset)
    ledger("done", offset)
    position = offset + 1
    if os.environ["MODE"] != "forgetful" or position <= records // 2:
        ledger("commit", position)
        consumer.commit(message=message, asynchronous=False)
consumer.close()
