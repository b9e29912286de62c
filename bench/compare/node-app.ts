import { startCaller } from './caller.js';

const { app, directory, ...config } = JSON.parse(process.argv[2]);
const { open } = await import(`./apps/${app}.js`);
// A default store goes in the working directory.
process.chdir(directory);
const caller = await startCaller(open, config);

process.on('message', async ({ id, command, argument }) => {
  process.send({ id, heard: await caller[command](argument) });
});
process.on('disconnect', () => process.exit());
process.send('ready');
