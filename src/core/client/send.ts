import { admit } from '../engine/admit.js';
import { type Call, createCall } from '../engine/call.js';
import type { Context } from '../engine/context.js';
import { toOutcome } from '../engine/deliver.js';
import { drive } from '../engine/drive.js';
import type { Flight } from '../engine/flight.js';
import { ensure } from '../errors.js';
import { passThrough } from '../http/passthrough.js';
import { isRead, resolveTarget, type Target } from '../http/request.js';
import { toOperation } from '../storage/record.js';
import type { Operation, SurefetchInit } from '../types.js';
import { abortable } from '../util/abort.js';
import { reportStorageFault } from './resume.js';

function isProtected({ config }: Context, target: Target): boolean {
  // Only an explicit false sends a write with no key.
  return !isRead(target) && config.protect({ method: target.method, url: target.url }) !== false;
}

/** The call keeps no body: a backlog's are read from the store, one attempt at a time. */
function callFor(kind: Call['kind'], { init }: Target): Call {
  return createCall(kind, { ...init, body: null, json: undefined });
}

function driveAdmitted(flight: Flight, call: Call) {
  const { context } = flight;
  context.sweep();
  return drive(flight, call, flight.isCreator ? context.groups : undefined);
}

/** An abort ends only the wait. Once the save has begun, that leaves the outcome unknown. */
function awaitCall<T>(context: Context, call: Call, work: Promise<T>): Promise<T> {
  const { signal } = call.init;
  const reason = () => call.flight?.unknown('aborted', signal?.reason) ?? signal?.reason;
  return abortable(context.track(work), signal, reason);
}

export async function send(context: Context, input: RequestInfo | URL, init?: SurefetchInit) {
  const target = resolveTarget(context.config, input, init);
  if (!isProtected(context, target)) {
    ensure(isRead(target) || !target.init.id, 'an unprotected write cannot take an id');
    return passThrough(context.config, target, context.closing);
  }
  const call = callFor('fetch', target);
  const work = admit(context, call, target).then((flight) => driveAdmitted(flight, call));
  const result = await awaitCall(context, call, work).catch((error) => {
    // Aborted during `onOutcome`, when the outcome is known.
    if (call.flight?.result) return call.flight.result;
    throw error;
  });
  return toOutcome(result, false).response;
}

function sendInBackground(flight: Flight, call: Call): Operation {
  const { context } = flight;
  context.track(driveAdmitted(flight, call)).catch((error) => reportStorageFault(context, error));
  return toOperation(flight.record);
}

export async function enqueue(context: Context, input: RequestInfo | URL, init?: SurefetchInit) {
  const target = resolveTarget(context.config, input, init);
  ensure(isProtected(context, target), 'enqueue takes only protected writes');
  const call = callFor('enqueue', target);
  return awaitCall(
    context,
    call,
    admit(context, call, target).then((flight) => sendInBackground(flight, call)),
  );
}
