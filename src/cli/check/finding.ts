export interface Finding {
  /** `skipped` is for a check that does not apply, and has no bearing on the verdict. */
  result: 'pass' | 'fail' | 'inconclusive' | 'skipped';
  detail: string;
}

const finding =
  (result: Finding['result']) =>
  (detail: string): Finding => ({ result, detail });

export const pass = finding('pass');
export const fail = finding('fail');
export const inconclusive = finding('inconclusive');
export const skipped = finding('skipped');
