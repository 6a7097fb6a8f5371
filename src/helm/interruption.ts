import { FermataError } from '../errors.ts';
import { quoted } from '../redactor.ts';

/** Helm failed because the API server did, which says nothing about the release's inputs. */
export class Interruption extends FermataError {
  constructor(said: string) {
    super('helm', quoted(said), { hint: 'The API server failed under helm. This is not counted as a try.' });
  }
}

// Helm passes on no status code, only the words of the API server, of etcd and of Go's HTTP client.
const OUTAGE = [
  /too many requests|unable to handle the request|apiserver is shutting down/i,
  /an error on the server \(.*\) has prevented the request|etcdserver: |rpc error: code = Unavailable/,
  /Timeout: request did not complete|request timed out|unable to return a response in the time allotted/,
  /\b(Get|Post|Put|Patch|Delete) "https?:\/\/[^"]*": (?!context )/,
  /unexpected error when reading response body|stream error when reading response body|http2: /,
  // The credential that helm was handed can expire under it. The next try gets a new one.
  /the server has asked for the client to provide credentials|: Unauthorized$/m,
];

export function errorOfHelm(said: string): FermataError {
  const isOutage = OUTAGE.some((words) => words.test(said));
  return isOutage ? new Interruption(said) : new FermataError('helm', quoted(said));
}
