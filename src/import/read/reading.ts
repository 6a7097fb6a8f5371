import type { Environment } from '../../environment.ts';
import type { HelmProgram } from '../../helm/helm-program.ts';
import type { Kustomize } from '../../sources/kustomize.ts';
import type { Findings } from '../findings.ts';
import type { OldRepository } from './old-repository.ts';

/** What a reader is given. */
export interface Reading {
  readonly repository: OldRepository;
  readonly findings: Findings;
  readonly tools: { readonly helm: HelmProgram; readonly kustomize: Kustomize };
  readonly env: Environment;
  readonly signal: AbortSignal;
}
