from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class NextRequest(_message.Message):
    __slots__ = ("sequence",)
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    def __init__(self, sequence: _Optional[str] = ...) -> None: ...

class NextResponse(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class NextBatchRequest(_message.Message):
    __slots__ = ("sequence", "count")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    count: int
    def __init__(self, sequence: _Optional[str] = ..., count: _Optional[int] = ...) -> None: ...

class NextBatchResponse(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ...) -> None: ...

class StreamBlocksRequest(_message.Message):
    __slots__ = ("sequence", "count", "for_cache", "timeout_ms")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FOR_CACHE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    count: int
    for_cache: bool
    timeout_ms: int
    def __init__(self, sequence: _Optional[str] = ..., count: _Optional[int] = ..., for_cache: bool = ..., timeout_ms: _Optional[int] = ...) -> None: ...

class StreamBlocksResponse(_message.Message):
    __slots__ = ("blocks", "max_age_ms", "ordered", "max_cached", "working")
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_MS_FIELD_NUMBER: _ClassVar[int]
    ORDERED_FIELD_NUMBER: _ClassVar[int]
    MAX_CACHED_FIELD_NUMBER: _ClassVar[int]
    WORKING_FIELD_NUMBER: _ClassVar[int]
    blocks: _containers.RepeatedCompositeFieldContainer[IdBlock]
    max_age_ms: int
    ordered: bool
    max_cached: int
    working: bool
    def __init__(self, blocks: _Optional[_Iterable[_Union[IdBlock, _Mapping]]] = ..., max_age_ms: _Optional[int] = ..., ordered: bool = ..., max_cached: _Optional[int] = ..., working: bool = ...) -> None: ...

class NextBlocksRequest(_message.Message):
    __slots__ = ("sequence", "count", "for_cache")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FOR_CACHE_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    count: int
    for_cache: bool
    def __init__(self, sequence: _Optional[str] = ..., count: _Optional[int] = ..., for_cache: bool = ...) -> None: ...

class NextBlocksResponse(_message.Message):
    __slots__ = ("blocks", "max_age_ms", "ordered", "max_cached")
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_MS_FIELD_NUMBER: _ClassVar[int]
    ORDERED_FIELD_NUMBER: _ClassVar[int]
    MAX_CACHED_FIELD_NUMBER: _ClassVar[int]
    blocks: _containers.RepeatedCompositeFieldContainer[IdBlock]
    max_age_ms: int
    ordered: bool
    max_cached: int
    def __init__(self, blocks: _Optional[_Iterable[_Union[IdBlock, _Mapping]]] = ..., max_age_ms: _Optional[int] = ..., ordered: bool = ..., max_cached: _Optional[int] = ...) -> None: ...

class IdBlock(_message.Message):
    __slots__ = ("first", "step", "count")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    first: int
    step: int
    count: int
    def __init__(self, first: _Optional[int] = ..., step: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class NextTextRequest(_message.Message):
    __slots__ = ("sequence", "count", "timeout_ms")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    count: int
    timeout_ms: int
    def __init__(self, sequence: _Optional[str] = ..., count: _Optional[int] = ..., timeout_ms: _Optional[int] = ...) -> None: ...

class NextTextResponse(_message.Message):
    __slots__ = ("ids", "ordered")
    IDS_FIELD_NUMBER: _ClassVar[int]
    ORDERED_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedCompositeFieldContainer[IdText]
    ordered: bool
    def __init__(self, ids: _Optional[_Iterable[_Union[IdText, _Mapping]]] = ..., ordered: bool = ...) -> None: ...

class IdText(_message.Message):
    __slots__ = ("id", "text")
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    id: int
    text: str
    def __init__(self, id: _Optional[int] = ..., text: _Optional[str] = ...) -> None: ...

class ScopedId(_message.Message):
    __slots__ = ("id", "scope", "period", "date")
    ID_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    id: int
    scope: str
    period: str
    date: str
    def __init__(self, id: _Optional[int] = ..., scope: _Optional[str] = ..., period: _Optional[str] = ..., date: _Optional[str] = ...) -> None: ...

class ToTextRequest(_message.Message):
    __slots__ = ("sequence", "ids")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    ids: _containers.RepeatedCompositeFieldContainer[ScopedId]
    def __init__(self, sequence: _Optional[str] = ..., ids: _Optional[_Iterable[_Union[ScopedId, _Mapping]]] = ...) -> None: ...

class ToTextResponse(_message.Message):
    __slots__ = ("texts",)
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, texts: _Optional[_Iterable[str]] = ...) -> None: ...

class ParseTextRequest(_message.Message):
    __slots__ = ("sequence", "texts", "scope")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    scope: str
    def __init__(self, sequence: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., scope: _Optional[str] = ...) -> None: ...

class ParseTextResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[ParseResult]
    def __init__(self, results: _Optional[_Iterable[_Union[ParseResult, _Mapping]]] = ...) -> None: ...

class ParseResult(_message.Message):
    __slots__ = ("parsed", "error")
    PARSED_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    parsed: ScopedId
    error: ParseError
    def __init__(self, parsed: _Optional[_Union[ScopedId, _Mapping]] = ..., error: _Optional[_Union[ParseError, _Mapping]] = ...) -> None: ...

class ParseError(_message.Message):
    __slots__ = ("code", "reason", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    message: str
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class DecodeRequest(_message.Message):
    __slots__ = ("sequence", "id")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    sequence: str
    id: int
    def __init__(self, sequence: _Optional[str] = ..., id: _Optional[int] = ...) -> None: ...

class DecodeResponse(_message.Message):
    __slots__ = ("time", "datacenter", "worker", "counter")
    TIME_FIELD_NUMBER: _ClassVar[int]
    DATACENTER_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    COUNTER_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    datacenter: int
    worker: int
    counter: int
    def __init__(self, time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., datacenter: _Optional[int] = ..., worker: _Optional[int] = ..., counter: _Optional[int] = ...) -> None: ...
