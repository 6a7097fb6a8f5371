import { sortedBy } from '../../collections.ts';
import { digestOf, sha256 } from '../../json.ts';
import { refuse } from '../problem.ts';

/** No file may take the place of one that was checked. */
export function addFile(files: Map<string, Uint8Array>, path: string, content: Uint8Array): void {
  if (Buffer.compare(files.get(path) ?? content, content) !== 0)
    refuse({ file: path }, 'is a name that Fermata uses itself', 'Rename the file.');
  files.set(path, content);
}

export function digestOfFiles(files: ReadonlyMap<string, Uint8Array>): string {
  return digestOf(sortedBy(files, ([path]) => path).map(([path, bytes]) => [path, sha256(bytes)]));
}

/** More than comments and separators. */
export function hasContent(yaml: string): boolean {
  return /^(?!\s*(#|---\s*(#|$)|$))/m.test(yaml);
}
