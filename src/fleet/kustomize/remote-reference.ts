import { isDownloadAddress, isGitAddress } from '../addresses.ts';
import { refuse, type Place } from '../problem.ts';
import { cleanPath } from '../repo-files.ts';

export type RemoteReference =
  { readonly git: string; readonly ref: string; readonly path: string } | { readonly url: string };

const REMOTE =
  /^(?:git::)?([a-z][a-z+]*:\/\/[^/]*\/|[a-z][-a-z0-9]*@[^/:]+[:/]|github\.com[/:])([^?]*)(?:\?(.*))?$/i;
/** Where the repository ends, and the folder in it begins. */
const MARKERS = [/^(.*?_git\/[^/]+)(.*)$/, /^(.+?)\/\/(.*)$/, /^(.+?\.git)(\/.*|)$/];
const OWNER_AND_NAME = /^([^/]+\/[^/]+)(.*)$/;
const FORGES = /^https:\/\/(github\.com|gitlab\.com|bitbucket\.org)\/$/i;

/**
 * What a kustomization names elsewhere, or nothing for a path. Kustomize downloads an address first, and clones it if
 * that gives no manifests. Here its form decides, so that the commit alone tells what needs a pin.
 */
export function parseRemoteReference(
  text: string,
  mayBeRepository: boolean,
  place: Place,
): RemoteReference | undefined {
  const [, written, rest = '', query] = REMOTE.exec(text) ?? [];
  if (written === undefined) return undefined;
  const isHttp = /^https?:/i.test(written);
  if (!mayBeRepository && !isHttp) return undefined;

  const parameters = new URLSearchParams(query);
  const ref = parameters.get('ref') ?? parameters.get('version');
  const marked = MARKERS.map((marker) => marker.exec(rest)).find(Boolean);
  const isFile = /\.(ya?ml|json)$/i.test(rest) || (!marked && ref === null && !FORGES.test(written));
  if (isHttp && (isFile || !mayBeRepository))
    return isDownloadAddress(text) ? { url: text } : refuseAddress(place);

  const host = written
    .replace(/^github\.com[/:]/i, 'https://github.com/')
    .replace(/^([^/:]+@[^/:]+)\/$/, '$1:');
  const [, repository = rest, folder = ''] = marked ?? OWNER_AND_NAME.exec(rest) ?? [];
  const git = host + repository;
  if (!isGitAddress(git)) refuseAddress(place);
  return { git, ref: ref ?? 'HEAD', path: cleanPath(folder.replace(/^\/+/, '') || '.', place) };
}

/** The address is not quoted, since it may hold a login. */
function refuseAddress(place: Place): never {
  const fix =
    'Write https://HOST/OWNER/NAME.git//FOLDER?ref=REF or the HTTPS address of a file, with any login under registries.';
  return refuse(place, 'is not an address that Fermata fetches', fix);
}
