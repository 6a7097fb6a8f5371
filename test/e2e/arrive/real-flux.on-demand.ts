import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../testbed/eventually.ts';
import { startGitServer } from '../../testbed/git-server.ts';
import { one } from '../../testbed/shared-clusters.ts';
import { startFlux } from '../flux/controllers.ts';
import * as k from '../harness/objects.ts';
import { createArrival } from './arrival.ts';
import { fluxRepository, HELM_RELEASE, KUSTOMIZATION } from './flux-repository.ts';

test("a fleet that Flux's own controllers installed is taken over, and handed back", async () => {
  expect(
    process.env.FERMATA_TEST_FLUX,
    "FERMATA_TEST_FLUX must name a folder with Flux's controllers",
  ).toBeTruthy();
  onTestFinished(await startFlux(one, ['kustomize-controller']));
  const a = await createArrival({ home: one });
  const git = await startGitServer(join(dirname(a.old.dir), 'git'));
  onTestFinished(() => git.close());
  await a.old.commit();
  const remote = await git.publish(a.old, 'acme/old');
  const flux = fluxRepository(a.ns, remote.url);
  const store = `${a.ns}-flux`;
  await a.old.commit(flux.files);
  await remote.push();
  for (const object of [k.object('v1', 'Namespace', store), flux.source, flux.root]) await one.apply(object);
  const isReady = async () =>
    expect((await one.get(HELM_RELEASE, store, 'web'))?.status?.conditions).toContainEqual(
      expect.objectContaining({ type: 'Ready', status: 'True' }),
    );
  await eventually(isReady, { timeout: 90_000 });
  const before = await a.uidsOn(one);

  const fleet = await a.importFrom('flux');
  await a.takeOver();
  // Several of Flux's intervals.
  await sleep(8000);
  expect(await one.list(HELM_RELEASE, store)).toEqual([]);
  expect(await one.list('HelmChart.source.toolkit.fluxcd.io', store)).toEqual([]);
  expect(await one.helmHistory(a.ns, flux.releaseName)).toMatchObject([{ revision: 1, status: 'deployed' }]);
  expect(await a.uidsOn(one)).toEqual(before);
  expect((await a.fermata('sweep', '--dry-run', '--exit-code')).code).toBe(0);

  // The way back, as the guide has it.
  await fleet.commit({ profiles: null });
  expect((await a.fermata('apply')).code).toBe(0);
  const stored = k.merge(flux.release, { spec: { storageNamespace: a.ns } });
  await a.old.commit({
    'apps/web.yaml': [k.object('v1', 'Namespace', a.ns), stored, flux.settings]
      .map((one) => JSON.stringify(one))
      .join('\n---\n'),
  });
  await remote.push();
  const head = await a.old.head();
  await eventually(
    async () =>
      expect(
        (await one.get('GitRepository.source.toolkit.fluxcd.io', store, 'flux-system')).status.artifact
          .revision,
      ).toContain(head),
    { timeout: 60_000 },
  );
  for (const name of ['root', 'apps'])
    await one.patch(KUSTOMIZATION, store, name, { spec: { suspend: false } });
  await eventually(isReady, { timeout: 90_000 });
  expect(await one.helmHistory(a.ns, flux.releaseName)).toHaveLength(2);
  const { [`Secret/${flux.releaseName}-hook`]: hook, ...kept } = before;
  expect(await a.uidsOn(one)).toMatchObject(kept);
});
