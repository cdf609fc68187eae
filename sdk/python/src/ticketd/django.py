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
from django.db import connections, models, router
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import signals
from django.dispatch import receiver

from ticketd._arguments import check_name
from ticketd._client import Client

__all__ = ["TicketdField", "fill_ids"]

if TYPE_CHECKING:
    _BigIntegerField = models.BigIntegerField[int | None, int]
else:
    _BigIntegerField = models.BigIntegerField

_BIGINT = _BigIntegerField()
_NEW_ID = object()
_FILL_ROWS = 500


class TicketdField(_BigIntegerField):
    """A `bigint` that gets an ID when its row is inserted, as a `BigAutoField` does.

    The ID is drawn for the INSERT, and the object gets what that returns: after a conflict, the
    row's own ID or none. With `prefetch=False` each ID is a call to a server, as an ordered
    sequence needs.
    """

    def __init__(self, sequence: str, *, prefetch: bool = True, **options: Any) -> None:
        check_name(sequence)
        self.sequence, self.prefetch = sequence, prefetch
        super().__init__(**_defaults(options.get("primary_key", False)) | options)

    @property
    def non_db_attrs(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*super().non_db_attrs, "sequence", "prefetch")

    def deconstruct(self) -> tuple[str, str, Any, dict[str, Any]]:
        name, path, args, options = super().deconstruct()
        options["sequence"] = self.sequence
        for option, default in _defaults(self.primary_key).items():
            options[option] = getattr(self, option)
            if options[option] is default:
                del options[option]
        if not self.prefetch:
            options["prefetch"] = False
        return name, path, args, options

    def get_internal_type(self) -> str:
        """A migration from an auto field then keeps the identity, which old writers still use."""
        return "BigAutoField" if self.primary_key else "BigIntegerField"

    def db_type(self, connection: BaseDatabaseWrapper) -> str | None:
        return _BIGINT.db_type(connection)

    def get_db_prep_value(
        self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False
    ) -> Any:
        value = value if prepared else self.get_prep_value(value)
        return _BIGINT.get_db_prep_value(value, connection, prepared=True)

    def db_type_suffix(self, connection: BaseDatabaseWrapper) -> None:
        """A new table gets no identity, which would count from 1 and repeat ticketd's IDs."""

    @property
    def db_returning(self) -> bool:
        return _can_return(router.db_for_write(self.model))

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        value = getattr(model_instance, self.attname)
        if value is not None:
            return value
        # Django may ask twice for one INSERT. An UPDATE keeps the ID that the row has.
        return _NEW_ID if add else models.F(self.attname)

    def get_db_prep_save(self, value: Any, connection: BaseDatabaseWrapper) -> Any:
        return self._next_id() if value is _NEW_ID else super().get_db_prep_save(value, connection)

    def _next_id(self) -> int:
        client = getattr(settings, "TICKETD_CLIENT", None)
        if not isinstance(client, Client):
            raise ImproperlyConfigured('Set TICKETD_CLIENT = ticketd.Client(["HOST:PORT"]).')
        if self.prefetch:
            return client.prefetch(self.sequence).next()
        return client.next(self.sequence)


def fill_ids(rows: "models.QuerySet[Any] | models.Manager[Any]", name: str) -> None:
    """Gives an ID to each row whose field `name` has none, as after adding it to a live table."""
    field = rows.model._meta.get_field(name)
    if not isinstance(field, TicketdField):
        raise TypeError(f"{field} is not a TicketdField")
    lacking = rows.filter(**{name: None})
    left = lacking.order_by("pk")
    while keys := list(left.values_list("pk", flat=True)[:_FILL_ROWS]):
        ids = [models.When(pk=key, then=field._next_id()) for key in keys]
        lacking.filter(pk__in=keys).update(**{name: models.Case(*ids, output_field=field)})
        left = lacking.filter(pk__gt=keys[-1]).order_by("pk")


def _defaults(primary_key: bool) -> dict[str, Any]:
    # Older rows and older writers have no value for a column that is added to a live table. With
    # a default, `makemigrations` never offers to give them all the same one.
    of_others = {} if primary_key else {"null": True, "default": None}
    return {"blank": True, "editable": False, **of_others}


def _can_return(database: str) -> bool:
    return connections[database].features.can_return_columns_from_insert


@receiver(signals.pre_save)
def _draw_early(instance: models.Model, raw: bool, using: str, **_: object) -> None:
    """`loaddata` skips the fields' own `pre_save`, and MySQL cannot return what it has inserted."""
    for field in instance._meta.concrete_fields:
        if isinstance(field, TicketdField) and (
            raw or not (field.db_returning and _can_return(using))
        ):
            is_new = instance.pk is None or (
                instance._state.adding and not (raw or field.primary_key)
            )
            if is_new and getattr(instance, field.attname) is None:
                setattr(instance, field.attname, field._next_id())
