export {
  ConflictError,
  findOutcomeUnknown,
  isOutcomeUnknown,
  NotSentError,
  OutcomeUnknownError,
} from './core/errors.js';
export { type Change, notWritten, type Row, type RowHead, type Store } from './core/store.js';
export type * from './core/types.js';
export { memoryStore } from './stores/memory.js';
