"""insert_django.py SERVER DATABASE ORDERS KIND...: prints the seconds of each kind, in turn."""

import sys
import time
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.db import connection, models, transaction

import ticketd
from ticketd.django import TicketdField

server, database, count, *kinds = sys.argv[1:]
url = urlsplit(database)
postgres = {"HOST": url.hostname, "PORT": url.port, "USER": url.username, "PASSWORD": url.password}
settings.configure(
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], **postgres}
    },
    TICKETD_CLIENT=ticketd.Client([server]),
)
django.setup()


def model(name, **fields):
    meta = type("Meta", (), {"app_label": "shop", "db_table": name})
    return type(name, (models.Model,), {"__module__": __name__, "Meta": meta, **fields})


def models_of(kind, id_field):
    order = model(f"{kind}_order", id=id_field(), item=models.TextField())
    owner = models.ForeignKey(order, models.CASCADE, db_index=False)
    return order, model(f"{kind}_line", id=id_field(), order=owner, item=models.TextField())


MODELS = {
    "ticketd": models_of("ticketd", lambda: TicketdField("orders", primary_key=True)),
    "baseline": models_of("baseline", lambda: models.BigAutoField(primary_key=True)),
}

for kind in kinds:
    Order, Line = MODELS[kind]
    with connection.schema_editor() as schema:
        schema.execute(f"DROP TABLE IF EXISTS {kind}_line, {kind}_order")
        schema.create_model(Order)
        schema.create_model(Line)
    started = time.monotonic()
    with transaction.atomic():
        orders = [Order(item=str(at)) for at in range(int(count))]
        lines = [Line(order=order, item=order.item) for order in orders for _ in range(4)]
        Order.objects.bulk_create(orders, batch_size=1000)
        Line.objects.bulk_create(lines, batch_size=1000)
    print(kind, time.monotonic() - started)
    del orders, lines
