import { metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import type { OperationEvent } from 'surefetch';

/** For `createClient({ onEvent: traceEvents() })`. Call it after the SDK is set up. */
export function traceEvents() {
  const tracer = trace.getTracer('surefetch');
  const counter = metrics.getMeter('surefetch').createCounter('surefetch.events');

  return (event: OperationEvent) => {
    // Ids and paths stay out of the metric, where each would make a series of its own.
    const kind = {
      'surefetch.event': event.type,
      ...('status' in event && { 'surefetch.status': event.status }),
    };
    counter.add(1, kind);

    // An operation can outlive the process, so no span stays open to wait for its end.
    const span = tracer.startSpan(`surefetch ${event.type}`, {
      attributes: {
        ...kind,
        'surefetch.id': event.id,
        'surefetch.attempts': event.attempts,
        'surefetch.wait_ms': 'waitMs' in event ? event.waitMs : undefined,
        'http.request.method': event.method,
        'http.response.status_code': 'httpStatus' in event ? event.httpStatus : undefined,
        'url.path': event.path,
      },
    });
    if (['exhausted', 'held', 'expired'].includes(event.type)) {
      span.setStatus({ code: SpanStatusCode.ERROR });
    }
    span.end();
  };
}
