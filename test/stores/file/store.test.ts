import { fileStore } from 'surefetch/file';
import { tempDirectory } from '../../support/temp.js';
import { describeStore } from '../suite.js';
import { tinyStore } from './support.js';

describeStore('fileStore', () => {
  const directory = tempDirectory();
  return { open: () => fileStore(directory) };
});

describeStore('fileStore that compacts and archives all the time', () => {
  const directory = tempDirectory();
  return { open: () => tinyStore(directory, { slackBytes: 0, archiveRows: 1 }) };
});
