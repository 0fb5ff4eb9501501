"""Continues the producer's OpenTelemetry trace in the job. It needs the extra `otel`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import context, propagate, trace

from towline.execution.context import RunningJob
from towline.model.endings import Release, leaves


class Traced:
    """Each attempt is a span under the one that was current when the job was bound or enqueued."""

    def __init__(self, tracer_provider: trace.TracerProvider | None = None) -> None:
        self._tracer = trace.get_tracer("towline", tracer_provider=tracer_provider)

    def carry(self) -> Mapping[str, str]:
        headers: dict[str, str] = {}
        propagate.inject(headers)
        return headers

    @contextmanager
    def __call__(self, job: RunningJob) -> Iterator[None]:
        attributes: dict[str, str | int] = {
            "messaging.system": "towline",
            "messaging.operation.type": "process",
            "messaging.destination.name": job.queue,
            "messaging.message.id": job.id,
            "towline.attempt": job.attempt,
        }
        token = context.attach(propagate.extract(job.carried))  # baggage too, and not only the parent
        released = None
        try:
            with self._tracer.start_as_current_span(
                job.name, kind=trace.SpanKind.CONSUMER, attributes=attributes
            ):
                try:
                    yield
                except Exception as error:
                    if not all(isinstance(each, Release) for each in leaves(error)):
                        raise
                    released = error  # a wait, which must not mark the span as an error
        finally:
            context.detach(token)
        if released:
            raise released
