/** Where `git-upload-pack` is run. */
export interface SshAddress {
  readonly user: string | undefined;
  readonly host: string;
  readonly port: number | undefined;
  /** Relative to the user's home if it was written in scp's form. */
  readonly path: string;
}

// Nothing here can be taken for an option of ssh, or needs quoting in the server's shell.
const [USER, HOST, PATH] = ['\\w[-\\w.+]*', '\\w[-\\w.]*', '[\\w/~][-\\w./~+@]*'];
const AS_URL = new RegExp(`^ssh://(?:(${USER})@)?(${HOST})(?::(\\d{1,5}))?(?=/|$)(${PATH})?$`);
const AS_SCP = new RegExp(`^(${USER})@(${HOST}):()(${PATH})?$`);

/** Reads `ssh://[USER@]HOST[:PORT]/PATH` and `USER@HOST:PATH`. */
export function parseSshAddress(text: string): SshAddress | undefined {
  const [, user, host, port, path = ''] = AS_URL.exec(text) ?? AS_SCP.exec(text) ?? [];
  if (host === undefined || path.split('/').includes('..') || Number(port) > 65_535) return undefined;
  return { user, host, port: port ? Number(port) : undefined, path: path.replace(/^\/~/, '~') };
}

/** Any address as a URL, which is how `registries` are matched and how Flux takes it. */
export function urlOf(address: string): URL {
  const ssh = address.startsWith('ssh://') ? undefined : parseSshAddress(address);
  return new URL(ssh ? `ssh://${ssh.user ?? ''}@${ssh.host}/${ssh.path.replace(/^\//, '')}` : address);
}

export function isGitAddress(text: string): boolean {
  return Boolean(parseSshAddress(text)?.path) || (isDownloadAddress(text) && !text.includes('?'));
}

/** It has no login: that belongs in a secret. */
export function isDownloadAddress(text: string): boolean {
  return /^https?:\/\/[^\s/?#@\\]+\/[^\s#\\]+$/.test(text) && URL.canParse(text);
}

/** `policies` for `git@git.example.com:acme/policies.git`. */
export function lastNameOf(address: string): string {
  return (urlOf(address).pathname.split('/').findLast(Boolean) ?? '').replace(/\.git$/, '');
}

/** The entry with the longest URL that is `address` or a folder above it. */
export function registryFor<T extends { readonly url: string }>(
  address: string,
  registries: readonly T[],
): T | undefined {
  const asFolder = (text: string): string => {
    const { protocol, host, pathname } = urlOf(text);
    return `${protocol}//${host.toLowerCase()}${pathname.replace(/\/*$/, '/')}`;
  };
  return registries
    .filter(({ url }) => asFolder(address).startsWith(asFolder(url)))
    .sort((left, right) => asFolder(right.url).length - asFolder(left.url).length)[0];
}
