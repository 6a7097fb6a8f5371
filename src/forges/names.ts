import { posix } from 'node:path';

import { digestOf } from '../json.ts';

/** Hubs that watch other folders or branches of one repository must not overwrite each other's reports. */
export interface Watched {
  readonly branch: string;
  readonly repoPath: string;
}

/** A path of the fleet as the repository has it. */
export function inRepository({ repoPath }: Watched, path: string): string {
  return posix.join('.', repoPath, path).replace(/\/$/, '');
}

function scopeOf(watched: Watched): string[] {
  const folder = inRepository(watched, '');
  return [...(watched.branch === 'main' ? [] : [watched.branch]), ...(folder === '.' ? [] : [folder])];
}

/** `fermata/plan`, or for another branch and folder `fermata/plan (staging, deploy)`. */
export function scoped(name: string, watched: Watched): string {
  const scope = scopeOf(watched);
  return scope.length > 0 ? `${name} (${scope.join(', ')})` : name;
}

export const planCheckName = (watched: Watched): string => scoped('fermata/plan', watched);
export const rolloutCheckName = (watched: Watched): string => scoped('fermata/rollout', watched);

/** The invisible first line by which a comment or an issue is found again. */
export function markerOf(kind: 'plan' | 'drift', watched: Watched): string {
  const scope = scopeOf(watched);
  return `<!-- fermata:${kind}${scope.length > 0 ? `:${digestOf(scope).slice(0, 12)}` : ''} -->`;
}
