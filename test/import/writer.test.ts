import fc from 'fast-check';
import { expect, test } from 'vitest';
import { loadFleet } from '../../src/fleet/load-fleet.ts';
import { resolveCluster } from '../../src/fleet/resolve/resolve-cluster.ts';
import { mergeValues } from '../../src/fleet/values.ts';
import { Findings } from '../../src/import/findings.ts';
import { treeOf } from '../../src/import/read/files.ts';
import { layOut } from '../../src/import/write/layout.ts';

const scalar = fc.constantFrom<any>(
  null,
  true,
  1,
  1.5,
  '',
  'no',
  '1.10',
  '0644',
  'eu',
  'a: b',
  'two\nlines\n',
  ' x ',
  '${cluster.name}',
  '$${cluster.name}',
  '{{ x }}',
  '#',
);
const { values } = fc.letrec<any>((tie) => ({
  values: fc.dictionary(
    fc.constantFrom('a', 'b', 'on', 'x.y', '1'),
    fc.oneof({ maxDepth: 3 }, scalar, tie('values'), fc.array(scalar, { maxLength: 2 })),
    { noNullPrototype: true },
  ),
}));
const thing = fc.record({
  values,
  overrides: values,
  spec: values,
  version: fc.constantFrom('1.0.0', '1.10'),
  timeout: fc.constantFrom(undefined, '1m', '2m'),
});
const CLUSTERS = ['eu', 'us', 'lab'];

test('whatever the clusters share or not, each gets exactly its own releases and objects', async () => {
  const models = fc.array(fc.array(fc.option(thing, { freq: 4 }), { minLength: 3, maxLength: 3 }), {
    minLength: 1,
    maxLength: 2,
  });
  const property = fc.asyncProperty(models, async (things) => {
    const place = { file: 'old.yaml' };
    const objectOf = (index: number, spec: object) => ({
      apiVersion: 'example.com/v1',
      kind: 'Widget',
      metadata: { name: `w${index}`, namespace: 'x' },
      spec,
    });
    const units: any[] = CLUSTERS.map((cluster, at) => {
      const own = things.flatMap((byCluster, index) => (byCluster[at] ? [{ ...byCluster[at], index }] : []));
      return {
        name: 'apps',
        clusters: [cluster],
        dependsOn: [],
        releases: own.map(({ index, version, timeout, ...rest }) => ({
          ...rest,
          name: `r${index}`,
          namespace: 'x',
          place,
          dependsOn: [],
          fields: { timeout },
          chart: { type: 'remote', fields: { repo: 'https://charts.example.com', name: 'app', version } },
        })),
        config: own.map(({ index, spec }) => ({
          type: 'object',
          object: objectOf(index, spec),
          place,
          fields: {},
        })),
      };
    });
    const { files } = layOut('acme', { clusters: CLUSTERS.map((name) => ({ name })), units }, new Findings());
    const reading: any = await loadFleet(
      treeOf(new Map([...files].map(([path, bytes]) => [path, () => bytes]))),
    );
    expect(reading.problems).toBeUndefined();

    for (const unit of units) {
      const resolution: any = await resolveCluster(
        reading.fleet,
        reading.fleet.clusters.find(({ name }: any) => name === unit.clusters[0]),
      );
      expect(resolution.problems).toBeUndefined();
      const { set, content } = resolution.desired;
      const releases = set.releases.map(async (release: any) => {
        const given = await content.release(release);
        return [
          release.name,
          release.chart.version,
          release.policy.timeout,
          mergeValues(given.files.map((file: any) => file.values)),
          given.values,
        ];
      });
      expect(await Promise.all(releases)).toEqual(
        unit.releases.map((one: any) => [
          one.name,
          one.chart.fields.version,
          one.fields.timeout ?? '5m',
          one.values,
          one.overrides,
        ]),
      );
      const objects = (await Promise.all(set.configs.map((config: any) => content.config(config)))).flatMap(
        (one: any) => one.objects,
      );
      expect(objects.sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))).toEqual(
        unit.config.map(({ object }: any) => object),
      );
    }
  });
  await fc.assert(property, { seed: 18, numRuns: 150 });
});
