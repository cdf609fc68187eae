"""A Django field that takes its values from ticketd.

# settings.py
TICKETD_CLIENT = ticketd.Client(["ids-a:50051", "ids-b:50051"])

# models.py
class Order(models.Model):
    id = TicketdField("orders", primary_key=True)
"""

from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models

from ticketd._calls import check_name
from ticketd._client import Client

__all__ = ["TicketdField"]

if TYPE_CHECKING:
    _BigIntegerField = models.BigIntegerField[int | None, int]
else:
    _BigIntegerField = models.BigIntegerField

# Having a default tells Django to insert a new row without trying to update it first.
_DEFAULTS: dict[str, Any] = {"default": None, "blank": True, "editable": False}


class TicketdField(_BigIntegerField):
    """A `bigint` that gets an ID when its row is first saved, by `save` or `bulk_create`.

    With `prefetch=False` each ID is a call to a server, as an ordered sequence needs.
    """

    def __init__(self, sequence: str, *, prefetch: bool = True, **options: Any) -> None:
        check_name(sequence)
        self.sequence, self.prefetch = sequence, prefetch
        super().__init__(**_DEFAULTS | options)

    @property
    def non_db_attrs(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*super().non_db_attrs, "sequence", "prefetch")

    def deconstruct(self) -> tuple[str, str, Any, dict[str, Any]]:
        name, path, args, options = super().deconstruct()
        options |= {"blank": self.blank, "editable": self.editable, "sequence": self.sequence}
        for option, default in _DEFAULTS.items():
            if options.get(option) is default:
                del options[option]
        if not self.prefetch:
            options["prefetch"] = False
        return name, path, args, options

    def get_pk_value_on_save(self, instance: models.Model) -> int:
        client = getattr(settings, "TICKETD_CLIENT", None)
        if not isinstance(client, Client):
            raise ImproperlyConfigured('Set TICKETD_CLIENT = ticketd.Client(["HOST:PORT"]).')
        if self.prefetch:
            return client.prefetch(self.sequence).next()
        return client.next(self.sequence)

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        value = getattr(model_instance, self.attname)
        if value is None and add:
            value = self.get_pk_value_on_save(model_instance)
            setattr(model_instance, self.attname, value)
        return value
