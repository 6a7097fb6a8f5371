import * as k from '../e2e/harness/objects.ts';
import type { Files } from '../testbed/git-repo.ts';
import { COLOURS, ENTRIES, releasesOf, thingsOf, type Model, type Release } from './model.ts';

const yaml = (...values: object[]) => values.map((value) => JSON.stringify(value, null, 2)).join('\n---\n');
const fermata = (kind: string, metadata: object, spec: object) => ({
  apiVersion: 'fermata/v1',
  kind,
  metadata,
  spec,
});

const thingsOwnedBy = (model: Model, owner: string) =>
  thingsOf(model)
    .filter((thing) => thing.owner === owner)
    .map(({ kind, name }) => (kind === 'ConfigMap' ? k.configMap(name, { owner }) : k.claim(name)));

const configOf = (model: Model, entry: string) => [
  k.configMap(`feed-${entry}`, { 'values.yaml': `${entry}: v${model.feed}` }),
  ...thingsOwnedBy(model, entry),
];

/** One object is named after the value, so that every change of it has something to delete. */
const ownObjectsOf = (model: Model, { name, value, selector }: Release) => [
  k.configMap(`${name}-v${value}`),
  k.deployment(name, { app: `${name}-${selector}`, image: `app:${value}` }, { spec: { replicas: 0 } }),
  ...thingsOwnedBy(model, name),
];

/** The values that a revision of a release has, if it is made from this commit alone. */
export const valuesOf = (model: Model, release: Release) => ({
  objects: ownObjectsOf(model, release),
  ...(release.fed && { left: `v${model.feed}`, right: `v${model.feed}` }),
});

/** Every object that a commit wants, by `Kind/name`, with the release that owns it. */
export function objectsOf(model: Model): Map<string, { object: any; release?: string }> {
  const all = [
    ...ENTRIES.flatMap((entry) => configOf(model, entry).map((object) => ({ object }))),
    ...releasesOf(model).flatMap((release) =>
      ownObjectsOf(model, release).map((object) => ({ object, release: release.name })),
    ),
  ];
  return new Map(all.map((one) => [`${one.object.kind}/${one.object.metadata.name}`, one]));
}

/** The claims that have left git at some time. They were kept with no owner, so only `adopt` brings one back. */
function orphansOf(history: readonly Model[]): string[] {
  const wanted = history.map((model) => [...objectsOf(model).keys()]);
  const left = wanted.slice(1).flatMap((keys, index) => wanted[index].filter((key) => !keys.includes(key)));
  return [...new Set(left)].filter((key) => key.startsWith('PersistentVolumeClaim/'));
}

/** The whole repository at the last commit of a history. The fleet and its namespace share a name. */
export function filesOf(history: readonly Model[], namespace: string): Files {
  const model = history[history.length - 1];
  const orphans = orphansOf(history);
  const adopt = (objects: any[]) =>
    objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`).filter((key) => orphans.includes(key));

  const profile = (name: string, colour: Model['colour']) => {
    const seen = { ...model, colour };
    const config = ENTRIES.filter((entry) => model.entries[entry] === name).map((entry) => ({
      path: `config/${entry}.yaml`,
      namespace,
      wait: false,
      adopt: adopt(configOf(seen, entry)),
    }));
    const releases = releasesOf(seen)
      .filter((release) => release.profile === name)
      .map((release) => {
        const objects = ownObjectsOf(seen, release);
        return {
          name: release.name,
          namespace,
          chart: { path: 'charts/soak' },
          values: { objects },
          recreate: ['Deployment'],
          adopt: adopt(objects),
          timeout: '60s',
          // Nothing binds a claim here.
          wait: objects.every(({ kind }) => kind !== 'PersistentVolumeClaim'),
          valuesFrom: release.fed
            ? ENTRIES.map((entry) => ({ kind: 'ConfigMap', name: `feed-${entry}` }))
            : [],
        };
      });
    const clusterSelector = { matchLabels: { colour } };
    return fermata('Profile', { name: `${name}-${colour}` }, { clusterSelector, config, releases });
  };
  const names = new Set([...Object.values(model.entries), ...model.releases.map((one) => one.profile)]);
  const profiles = yaml(...[...names].flatMap((name) => COLOURS.map((colour) => profile(name, colour))));

  return {
    'fermata.yaml': yaml(fermata('Fleet', { name: namespace }, { maxUninstalls: 100 })),
    'clusters/one.yaml': yaml(fermata('Cluster', { name: 'one', labels: { colour: model.colour } }, {})),
    'profiles/all.yaml': model.broken ? profiles.slice(0, -5) : profiles,
    ...Object.fromEntries(ENTRIES.map((entry) => [`config/${entry}.yaml`, yaml(...configOf(model, entry))])),
    'charts/soak/Chart.yaml': 'apiVersion: v2\nname: soak\nversion: 1.0.0\n',
    'charts/soak/templates/objects.yaml': '{{- range .Values.objects }}\n---\n{{ toYaml . }}\n{{- end }}\n',
  };
}
