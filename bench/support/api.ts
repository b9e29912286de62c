import { startProcess } from '../../test/support/process.js';

/** The cheapest API that is still real HTTP, so that the figures show the client's cost. */
export function answerPayment(request, response) {
  request.resume().on('end', () => {
    response.writeHead(201, { 'content-type': 'application/json' });
    response.end('{"id":"tr_0123456789","status":"paid"}');
  });
}

/** Runs `use` with the URL of a loopback API that lives in a process of its own. */
export async function withApi(use) {
  const api = startProcess('bench/support/api-process.ts');
  try {
    return await use(await api.message());
  } finally {
    await api.kill();
  }
}
