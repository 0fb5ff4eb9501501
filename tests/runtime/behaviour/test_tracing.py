import pytest
from opentelemetry import baggage, context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import towline
from towline.middleware.otel import Traced


@pytest.fixture
def spans():
    return InMemorySpanExporter()


@pytest.fixture
def provider(spans):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    return provider


def test_the_trace_goes_on_through_retries_batches_and_the_jobs_that_a_job_enqueues(
    app, ran, spans, provider
):
    @app.job(middleware=[Traced(provider)])
    async def email():
        ran.append(baggage.get_baggage("tenant"))

    @app.job(middleware=[Traced(provider)], tries=2)
    def charge():
        ran.append("charge")
        if len(ran) < 3:
            raise towline.Release if len(ran) == 1 else RuntimeError("declined")
        email.enqueue()

    token = context.attach(baggage.set_baggage("tenant", "zoë"))
    with provider.get_tracer("shop").start_as_current_span("checkout"):
        app.enqueue(towline.Batch([charge.bind()]))
    context.detach(token)
    app.drain()

    checkout, released, failed, charged, emailed = spans.get_finished_spans()
    assert {span.parent.span_id for span in (released, failed, charged)} == {checkout.context.span_id}
    assert (emailed.parent.span_id, emailed.context.trace_id) == (
        charged.context.span_id,
        checkout.context.trace_id,
    )
    assert [span.status.is_ok for span in (released, failed, charged)] == [True, False, True]
    assert ran[-1] == "zoë"
