import { createServer } from 'node:http';
import pg from 'pg';
import { idempotent } from 'surefetch/server';
import { toNodeHandler } from 'surefetch/server/node';

const { url, inFlightTimeoutMs, stallIn } = JSON.parse(process.argv[2]);
const db = new pg.Pool({ connectionString: url, max: 5 });
const released = new Promise((resolve) => process.once('message', resolve));

const pay = idempotent(
  {
    db,
    inFlightTimeoutMs,
    scope: () => 'ann',
    onError: (error) => process.send({ error: `${error}` }),
  },
  async (request, { tx, key }) => {
    const { rows } = await tx.query('insert into effects (note) values (null) returning id');
    if (stallIn && !request.url.endsWith('/quick')) {
      const stalled = stallIn === 'sql' ? tx.query('select pg_sleep(600)') : released;
      process.send({ stalled: key });
      await stalled;
    }
    return Response.json(rows[0], { status: 201 });
  },
);

const server = createServer(toNodeHandler(pay)).listen(0, '127.0.0.1', () =>
  process.send({ origin: `http://127.0.0.1:${server.address().port}` }),
);
process.on('disconnect', () => process.exit());
