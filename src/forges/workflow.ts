import { inRepository, type Watched } from './names.ts';

/** What `fermata init --ci` knows. Each text has been checked to need no quoting, in YAML or in an expression. */
export interface WorkflowRequest extends Watched {
  /** Where the jobs get Fermata. */
  readonly source: string;
  /** Whether the repository has a file of this path. */
  readonly has: (path: string) => boolean;
}

export interface Workflow {
  /** From the top of the repository. */
  readonly path: string;
  readonly text: string;
  /** What a person has to set up. */
  readonly steps: readonly string[];
}

export interface WorkflowTemplate {
  readonly source: {
    readonly pattern: RegExp;
    readonly form: string;
    /** A copy of Fermata that the repository's own owner keeps. */
    readonly of: (owner: string) => string;
  };
  write(request: WorkflowRequest): Workflow;
}

/** `fermata`, or for a fleet in a folder `fermata-FOLDER`, so that several fit one repository. */
export function workflowName(watched: Watched): string {
  const folder = inRepository(watched, '');
  return folder === '.' ? 'fermata' : `fermata-${folder.replace(/\W+/g, '-')}`;
}

/** The lines of a YAML map, at this depth. */
export function variableLines(watched: Watched, indent: string): string {
  const folder = inRepository(watched, '');
  return [
    `FERMATA_BRANCH: '${watched.branch}'`,
    ...(folder === '.' ? [] : [`FERMATA_REPO_PATH: '${folder}'`]),
  ]
    .map((line) => indent + line)
    .join('\n');
}
