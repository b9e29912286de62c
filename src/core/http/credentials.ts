export type HeaderList = [name: string, value: string][];

const CREDENTIAL = /cookie|key|token|secret|auth|session|signature|csrf|xsrf|password/;

/** Whether a header, named in lower case, may carry a credential. */
export const isCredential = ([name]: HeaderList[number]) => CREDENTIAL.test(name);

export const withoutCredentials = (headers: HeaderList) =>
  headers.filter((header) => !isCredential(header));
