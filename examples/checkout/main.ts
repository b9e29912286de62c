import { startLab } from './lab/lab.js';

const { PORT, DATABASE_URL } = process.env;

console.log(`Starting the shop on ${DATABASE_URL ? 'Postgres' : 'PGlite'}…`);
try {
  const lab = await startLab({ port: Number(PORT || 3000), databaseUrl: DATABASE_URL });
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => lab.stop().then(() => process.exit()));
  }
  console.log(`Open ${lab.url}`);
} catch (error) {
  console.error(`${error}\nCheck PORT (default 3000) and DATABASE_URL (optional).`);
  process.exit(1);
}
