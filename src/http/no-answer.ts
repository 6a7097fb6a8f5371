import { messageOf, systemCode } from '../errors.ts';

export type Fault =
  | 'unknown-authority'
  | 'bad-certificate'
  | 'wants-certificate'
  | 'not-tls'
  | 'wants-tls'
  | 'proxy-address'
  | 'proxy-down'
  | 'proxy-tls'
  | 'proxy-login'
  | 'proxy-refusal'
  | 'too-large'
  | 'timeout'
  | 'cut-off'
  | 'other';

/** By the code and the message of Node's or undici's error. */
const FAULTS: readonly [RegExp, Fault][] = [
  [/^\w*(SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)|CERT_(UNTRUSTED|SIGNATURE))/, 'unknown-authority'],
  [/^(CERT_|ERR_TLS_CERT_ALTNAME)/, 'bad-certificate'],
  [/^ERR_SSL_\w*(CERTIFICATE|UNKNOWN_CA)/, 'wants-certificate'],
  [/^(EPROTO |ERR_SSL_)/, 'not-tls'],
  [/^UND_ERR_\w+ Proxy .*\(407\)|Socks5 Authentication failed/, 'proxy-login'],
  [/^UND_ERR_\w+ Proxy response \(4/, 'proxy-refusal'],
  [/^(ETIMEDOUT|UND_ERR_\w+_TIMEOUT) /, 'timeout'],
  [/^(ECONNRESET|EPIPE|UND_ERR_SOCKET|UND_ERR_RES_CONTENT_LENGTH_MISMATCH) /, 'cut-off'],
];

const HINTS: Partial<Record<Fault, string>> = {
  'unknown-authority': 'If it has a private certificate authority, name its certificate in SSL_CERT_FILE.',
  'bad-certificate': "Check the address, or have the server's certificate renewed.",
  'proxy-address': 'Write it like http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT.',
  'proxy-login':
    "Check the login in the proxy's address, which is written like http://USER:PASSWORD@HOST:PORT.",
  'proxy-down': "Check the proxy's address, and that it is up.",
  'proxy-tls':
    'If the proxy has no TLS, begin its address with http://. If it has a private authority, name that in SSL_CERT_FILE.',
  'proxy-refusal': 'Have the proxy allow this host, or name the host in NO_PROXY.',
};

/** A request that got no whole answer. The caller says what it was for. */
export class NoAnswer extends Error {
  readonly fault: Fault;
  /** The fix, if it is the same for every client. */
  readonly hint: string | undefined;
  /** Another try may succeed. */
  readonly isTransient: boolean;

  constructor(fault: Fault, message: string, options?: ErrorOptions & { proxy?: URL | undefined }) {
    const proxy = options?.proxy;
    super(proxy ? `${message}, through the proxy ${proxy.host}` : message, options);
    this.name = 'NoAnswer';
    this.fault = fault;
    this.isTransient = ['timeout', 'cut-off', 'proxy-down', 'other'].includes(fault);
    this.hint = HINTS[fault] ?? (proxy && 'Check that the proxy can reach it, or name the host in NO_PROXY.');
  }

  /** The proxy itself was not reached, so no advice about the server applies. */
  static ofProxy(cause: unknown, proxy: URL): NoAnswer {
    const { isTransient, message } = NoAnswer.from(cause, undefined);
    return new NoAnswer(
      isTransient ? 'proxy-down' : 'proxy-tls',
      `cannot connect to the proxy ${proxy.host}: ${message}`,
    );
  }

  static from(cause: unknown, proxy: URL | undefined): NoAnswer {
    if (cause instanceof NoAnswer) return cause;
    // `fetch` says only that it failed, and has the reason as its cause.
    if (cause instanceof Error && cause.cause) return NoAnswer.from(cause.cause, proxy);
    const said = messageOf(cause);
    const [, fault = 'other'] =
      FAULTS.find(([words]) => words.test(`${systemCode(cause) ?? ''} ${said}`)) ?? [];
    const message = said
      // OpenSSL surrounds its reason with codes and source lines.
      .replace(/^.*:SSL routines:[^:]*:([^:]+).*$/s, '$1')
      .replace(/^(Headers|Body) Timeout Error/, 'it went silent')
      .replace(
        /^Connect Timeout Error.* (\d+)ms\)/,
        (_, ms: string) => `no connection within ${Number(ms) / 1000} s`,
      )
      .replace(/^Proxy .*\((\d+)\).*/, 'refused with status $1');
    return new NoAnswer(fault, message, { cause, proxy });
  }
}

/** The fix for an error that is, or was caused by, a request with no answer. */
export function connectionHint(error: unknown): string | undefined {
  if (error instanceof NoAnswer) return error.hint;
  return error instanceof Error ? connectionHint(error.cause) : undefined;
}
