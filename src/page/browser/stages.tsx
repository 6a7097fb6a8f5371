import type { JSX } from 'preact';

import type { FleetView } from '../view.ts';
import { hrefOf, type Address } from './address.ts';
import { Badge, Commit } from './parts.tsx';

export function Stages({ view, address }: { view: FleetView; address: Address }): JSX.Element | null {
  if (view.stages.length === 0) return null;
  return (
    <section aria-labelledby="stages">
      <h2 id="stages">Stages</h2>
      <ol class="stages">
        {view.stages.map(({ name, state, tone, commit, passed, clusters, detail }) => (
          <li key={name}>
            <p>
              <a href={hrefOf({ ...address, stage: name, page: undefined })}>{name}</a>{' '}
              <Badge tone={tone}>{state}</Badge>{' '}
              <span class="dim">
                {passed} of {clusters} passed
              </span>
            </p>
            <p>{commit ? <Commit commit={commit} view={view} /> : 'no commit yet'}</p>
            {detail && <p class="dim">{detail}</p>}
          </li>
        ))}
      </ol>
    </section>
  );
}
