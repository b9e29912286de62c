import type { Migrations } from '../sql/migrations.js';

// A row with a `status` is replayed until `expires_at`. A row without one (a webhook event, or a
// tombstone) only says that its key was used, and `expires_at` is when `purge` deletes it.
const KEYS_TABLE = `
  create table surefetch_keys (
    id bytea primary key,
    kind text not null,
    scope text not null,
    key text not null,
    created_at timestamptz not null default now(),
    expires_at timestamptz not null,
    fingerprint bytea,
    status integer,
    headers text,
    body bytea
  )`;

const LIMIT_FUNCTION = `
  create function surefetch_limit(setting text, limit_ms integer) returns void
  language plpgsql as $$
  begin
    -- A stricter limit of the app's own stays. Zero means none.
    if extract(epoch from current_setting(setting)::interval) * 1000 not between 1 and limit_ms then
      perform set_config(setting, limit_ms::text, true);
    end if;
  end $$`;

// A function, because each of its statements takes a new snapshot: in a single statement, the
// lookup would miss a commit that came between the snapshot and the lock.
const CLAIM_FUNCTION = `
  create function surefetch_claim(
    wanted bytea, lock_id bigint, timeout_ms integer,
    out state text, out fingerprint bytea, out status integer, out headers text, out body bytea
  ) language plpgsql volatile as $$
  declare
    locked boolean := pg_try_advisory_xact_lock(lock_id);
  begin
    select case when k.status is not null and k.expires_at > now() then 'stored' else 'used' end,
        k.fingerprint, k.status, k.headers, k.body
      into state, fingerprint, status, headers, body
      from surefetch_keys k where k.id = wanted;
    if found then return; end if;
    state := case when locked then 'new' else 'running' end;

    -- These free the key when its process is frozen or cut off. They would hang PGlite.
    if locked and version() not like '%emscripten%' then
      perform surefetch_limit('statement_timeout', timeout_ms);
      perform surefetch_limit('idle_in_transaction_session_timeout', timeout_ms);
      begin
        perform surefetch_limit('client_connection_check_interval', 250);
      exception when undefined_object or invalid_parameter_value then
        -- Before Postgres 14, and on Windows, a dead process's statement runs to its timeout.
      end;
    end if;
  end $$`;

export const MIGRATIONS: Migrations = [
  [
    KEYS_TABLE,
    'create index surefetch_keys_expiry on surefetch_keys (expires_at)',
    LIMIT_FUNCTION,
    CLAIM_FUNCTION,
  ],
];

/** Has no parameters, so that it can travel with `BEGIN`. It holds only a hash and numbers. */
export function claimStatement(id: Buffer, timeoutMs: number): string {
  const wanted = `decode('${id.toString('hex')}', 'hex')`;
  return `select * from surefetch_claim(${wanted}, ${id.readBigInt64BE()}, ${Math.ceil(timeoutMs)})`;
}

export const INSERT_KEY = `
  insert into surefetch_keys (id, kind, scope, key, expires_at, fingerprint, status, headers, body)
  values ($1, $2, $3, $4, clock_timestamp() + $5::float8 * interval '1 millisecond', $6, $7, $8, $9)`;

export const FAIL_TRANSACTION = `do $$ begin raise 'surefetch: inFlightTimeoutMs has passed'; end $$`;

const lapsed = (condition: string) => `
  id = any(array(
    select id from surefetch_keys where expires_at <= now() and ${condition}
    order by expires_at limit $1 for update skip locked
  ))`;

export const ENTOMB_KEYS = `
  update surefetch_keys
  set fingerprint = null, status = null, headers = null, body = null,
    expires_at = expires_at + interval '30 days'
  where ${lapsed('status is not null')} returning 1`;

export const DELETE_KEYS = `delete from surefetch_keys where ${lapsed('status is null')} returning 1`;
