import { createServer } from 'node:http';
import { answerPayment } from './api.js';

const server = createServer({ keepAliveTimeout: 600_000 }, answerPayment);
server.listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${server.address().port}`));
process.on('disconnect', () => process.exit());
