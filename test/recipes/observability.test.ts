import { metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import pino from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { logEvents } from '../../examples/recipes/logging.js';
import { traceEvents } from '../../examples/recipes/opentelemetry.js';
import { mockApi, rejection, testClient } from '../testing/support.js';

const serve = mockApi();

/** One operation that is retried, held and then paid, and one that runs out of retries and expires. */
async function live(onEvent) {
  serve().script('bad-gateway', 'unauthorized', 'none', 'unavailable', 'unavailable');
  const client = testClient({
    onEvent,
    retry: { limit: 1, baseDelayMs: 1 },
    headers: { authorization: 'Bearer secret' },
  });
  const pay = (id) =>
    client.fetch('/payments?card=secret', { method: 'POST', json: 'secret', meta: 'secret', id });
  await rejection(pay('order:1'));
  await client.resume();
  await rejection(pay('order:2'));
  vi.setSystemTime(Date.now() + 25 * 3_600_000);
  onTestFinished(() => void vi.useRealTimers());
  await client.resume();
}

const STORY = [
  ...['saved', 'attempt', 'retry', 'attempt', 'held', 'attempt', 'settled'],
  ...['saved', 'attempt', 'retry', 'attempt', 'exhausted', 'expired'],
].map((type) => `surefetch ${type}`);

test('pino gets a line for each event, at a level that fits, and no secret', async () => {
  const output = [];
  await live(logEvents(pino({ level: 'debug' }, { write: (line) => output.push(line) })));
  const lines = output.map((line) => JSON.parse(line));
  expect(lines.map(({ msg }) => msg)).toEqual(STORY);
  expect(lines.filter(({ level }) => level > 20)).toMatchObject([
    { level: 40, id: 'order:1', path: '/payments', httpStatus: 502, waitMs: 1 },
    { level: 40, id: 'order:1', httpStatus: 401, attempts: 2 },
    { level: 30, id: 'order:1', httpStatus: 201, status: 'succeeded' },
    { level: 40, id: 'order:2', type: 'retry' },
    { level: 40, id: 'order:2', type: 'exhausted', httpStatus: 503 },
    { level: 50, id: 'order:2' },
  ]);
  expect(output.join()).not.toContain('secret');
});

test('OpenTelemetry gets a span and a count for each event, and no secret', async () => {
  const exporter = new InMemorySpanExporter();
  const reader = new (class extends MetricReader {
    async onForceFlush() {}
    async onShutdown() {}
  })();
  const tracing = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  trace.setGlobalTracerProvider(tracing);
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  await live(traceEvents());

  await tracing.forceFlush();
  const spans = exporter.getFinishedSpans();
  expect(spans.map(({ name }) => name)).toEqual(STORY);
  expect(spans[2].attributes).toEqual({
    'surefetch.event': 'retry',
    'surefetch.id': 'order:1',
    'surefetch.attempts': 1,
    'surefetch.wait_ms': 1,
    'http.request.method': 'POST',
    'http.response.status_code': 502,
    'url.path': '/payments',
  });
  const failed = spans.filter(({ status }) => status.code === SpanStatusCode.ERROR);
  expect(failed.map(({ attributes }) => attributes['surefetch.event'])).toEqual([
    'held',
    'exhausted',
    'expired',
  ]);
  expect(JSON.stringify(spans.map(({ attributes }) => attributes))).not.toContain('secret');

  const [{ dataPoints }] = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics;
  const counts = dataPoints.map(({ attributes, value }) => [
    Object.values(attributes).join(),
    value,
  ]);
  expect(Object.fromEntries(counts)).toEqual({
    saved: 2,
    attempt: 5,
    retry: 2,
    held: 1,
    exhausted: 1,
    'settled,succeeded': 1,
    expired: 1,
  });
});

test('a hook that throws is reported, and disturbs no payment', async () => {
  serve();
  const onError = vi.fn();
  const client = testClient({ onError, onEvent: () => JSON.parse('{') });
  expect((await client.fetch('/payments', { method: 'POST' })).status).toBe(201);
  expect(onError).toHaveBeenCalledWith(expect.any(SyntaxError));
});
