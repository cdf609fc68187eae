from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EntryKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENTRY_KIND_UNSPECIFIED: _ClassVar[EntryKind]
    ENTRY_KIND_ASSIGNED: _ClassVar[EntryKind]
    ENTRY_KIND_ADVANCED: _ClassVar[EntryKind]
    ENTRY_KIND_LOST: _ClassVar[EntryKind]
ENTRY_KIND_UNSPECIFIED: EntryKind
ENTRY_KIND_ASSIGNED: EntryKind
ENTRY_KIND_ADVANCED: EntryKind
ENTRY_KIND_LOST: EntryKind

class NumberEntry(_message.Message):
    __slots__ = ("scope", "period", "number", "key", "text", "assigned_at", "caller", "kind", "first_number", "date", "imported", "missing")
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ASSIGNED_AT_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    FIRST_NUMBER_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    IMPORTED_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    scope: str
    period: str
    number: int
    key: str
    text: str
    assigned_at: _timestamp_pb2.Timestamp
    caller: str
    kind: EntryKind
    first_number: int
    date: str
    imported: bool
    missing: bool
    def __init__(self, scope: _Optional[str] = ..., period: _Optional[str] = ..., number: _Optional[int] = ..., key: _Optional[str] = ..., text: _Optional[str] = ..., assigned_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., caller: _Optional[str] = ..., kind: _Optional[_Union[EntryKind, str]] = ..., first_number: _Optional[int] = ..., date: _Optional[str] = ..., imported: bool = ..., missing: bool = ...) -> None: ...

class AssignRequest(_message.Message):
    __slots__ = ("sequence", "scope", "key", "date")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    scope: str
    key: str
    date: str
    def __init__(self, sequence: _Optional[str] = ..., scope: _Optional[str] = ..., key: _Optional[str] = ..., date: _Optional[str] = ...) -> None: ...

class AssignResponse(_message.Message):
    __slots__ = ("entry",)
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    entry: NumberEntry
    def __init__(self, entry: _Optional[_Union[NumberEntry, _Mapping]] = ...) -> None: ...

class AssignBatchRequest(_message.Message):
    __slots__ = ("requests", "timeout_ms")
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[AssignRequest]
    timeout_ms: int
    def __init__(self, requests: _Optional[_Iterable[_Union[AssignRequest, _Mapping]]] = ..., timeout_ms: _Optional[int] = ...) -> None: ...

class AssignBatchResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[AssignResult]
    def __init__(self, results: _Optional[_Iterable[_Union[AssignResult, _Mapping]]] = ...) -> None: ...

class AssignResult(_message.Message):
    __slots__ = ("entry", "error")
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    entry: NumberEntry
    error: ItemError
    def __init__(self, entry: _Optional[_Union[NumberEntry, _Mapping]] = ..., error: _Optional[_Union[ItemError, _Mapping]] = ...) -> None: ...

class ItemError(_message.Message):
    __slots__ = ("code", "reason", "message", "retry_after_ms")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    RETRY_AFTER_MS_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    message: str
    retry_after_ms: int
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ..., retry_after_ms: _Optional[int] = ...) -> None: ...

class FindNumberRequest(_message.Message):
    __slots__ = ("sequence", "scope", "key", "number", "date")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    scope: str
    key: str
    number: int
    date: str
    def __init__(self, sequence: _Optional[str] = ..., scope: _Optional[str] = ..., key: _Optional[str] = ..., number: _Optional[int] = ..., date: _Optional[str] = ...) -> None: ...

class FindNumberResponse(_message.Message):
    __slots__ = ("entry",)
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    entry: NumberEntry
    def __init__(self, entry: _Optional[_Union[NumberEntry, _Mapping]] = ...) -> None: ...

class LastNumberRequest(_message.Message):
    __slots__ = ("sequence", "scope", "date")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    scope: str
    date: str
    def __init__(self, sequence: _Optional[str] = ..., scope: _Optional[str] = ..., date: _Optional[str] = ...) -> None: ...

class LastNumberResponse(_message.Message):
    __slots__ = ("entry",)
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    entry: NumberEntry
    def __init__(self, entry: _Optional[_Union[NumberEntry, _Mapping]] = ...) -> None: ...

class ListNumbersRequest(_message.Message):
    __slots__ = ("sequence", "scope", "date", "page_size", "page_token")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    scope: str
    date: str
    page_size: int
    page_token: str
    def __init__(self, sequence: _Optional[str] = ..., scope: _Optional[str] = ..., date: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListNumbersResponse(_message.Message):
    __slots__ = ("entries", "next_page_token")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[NumberEntry]
    next_page_token: str
    def __init__(self, entries: _Optional[_Iterable[_Union[NumberEntry, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
