import { sha256 } from '../../src/json.ts';
import * as k from '../e2e/harness/objects.ts';
import type { Files } from '../testbed/git-repo.ts';
import { COLOURS, ENTRIES, releasesOf, thingsOf, type Model, type Release } from './model.ts';
import { AGENT_TOKEN, STAGES, type Setup } from './setups.ts';

const yaml = (...values: object[]) => values.map((value) => JSON.stringify(value, null, 2)).join('\n---\n');
const fermata = (kind: string, metadata: object, spec: object) => ({
  apiVersion: 'fermata/v1',
  kind,
  metadata,
  spec,
});

const TEMPLATE = `{{- range concat .Values.objects .Values.hooks }}
---
{{ toYaml . | replace "RANDOM" (randAlphaNum 12) }}
{{- end }}
`;

const thingsOwnedBy = (model: Model, owner: string) =>
  thingsOf(model)
    .filter((thing) => thing.owner === owner)
    .map(({ kind, name }) => (kind === 'ConfigMap' ? k.configMap(name, { owner }) : k.claim(name)));

const configOf = (model: Model, entry: string) => [
  k.configMap(`feed-${entry}`, { 'values.yaml': `${entry}: v${model.feed}` }),
  ...thingsOwnedBy(model, entry),
];

/** One object is named after the value, so that every change of it has something to delete. */
function ownObjectsOf(model: Model, { name, value, selector, slow }: Release) {
  const template = { metadata: { annotations: { 'testbed/delay': '2000' } } };
  const spec = slow ? { replicas: 1, template } : { replicas: 0 };
  return [
    k.configMap(`${name}-v${value}`),
    k.deployment(name, { app: `${name}-${selector}`, image: `app:${value}` }, { spec }),
    ...thingsOwnedBy(model, name),
  ];
}

/** Each render gives a hook another one, so a Job with a known one is a second run in the same revision. */
export const RENDER = 'soak/render';

function hooksOf({ failing }: Model, { name, hooked }: Release) {
  const hook = (events: string, image?: string) =>
    k.hook(
      k.job(`${name}-${events.split(',')[0]}`, image, {
        metadata: { annotations: { [RENDER]: 'r-RANDOM' } },
      }),
      events,
    );
  return [
    ...(hooked ? [hook('pre-install,pre-upgrade'), hook('pre-delete')] : []),
    ...(hooked || failing === name
      ? [hook('post-install,post-upgrade', failing === name ? 'crash:1' : undefined)]
      : []),
  ];
}

const chartValuesOf = (model: Model, release: Release) => ({
  objects: ownObjectsOf(model, release),
  hooks: hooksOf(model, release),
});

/** The values that a revision of a release has, if it is made from this commit alone. */
export const valuesOf = (model: Model, release: Release) => ({
  ...chartValuesOf(model, release),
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

/** The releases that have gone in a commit that changed the label. Only a slip's removals are left for the limits to hold. */
function approvalsOf(history: readonly Model[]): string[] {
  const names = history.map((model) => releasesOf(model).map(({ name }) => name));
  const gone = history.flatMap((model, at) =>
    at > 0 && model.colour !== history[at - 1].colour
      ? names[at - 1].filter((name) => !names[at].includes(name))
      : [],
  );
  return [...new Set(gone)].filter((name) => !names[names.length - 1].includes(name));
}

/** The whole repository at the last commit of a history. The fleet and its namespace share a name. */
export function filesOf(history: readonly Model[], namespace: string, { engine, modes }: Setup): Files {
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
          values: chartValuesOf(seen, release),
          recreate: ['Deployment'],
          adopt: adopt(objects),
          timeout: '60s',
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

  const { slip } = model;
  const stages = STAGES.map((name) => ({
    name,
    clusterSelector: { matchLabels: { stage: name } },
    soak: '1s',
  }));
  const fleet = {
    maxUninstalls: 100,
    maxFleetUninstalls: 0,
    maxPrunes: 0,
    approvedUninstalls: approvalsOf(history).map((name) => `${namespace}/${name}`),
    rollout: modes.length > 1 ? { stages } : undefined,
  };
  const clusters = modes.map((mode, at) =>
    fermata(
      'Cluster',
      {
        name: STAGES[at],
        labels: { stage: STAGES[at], colour: slip === 'mistype a label' ? 'bleu' : model.colour },
      },
      { engine, connection: mode === 'pull' ? { agent: { tokenSha256: sha256(AGENT_TOKEN) } } : undefined },
    ),
  );

  return {
    'fermata.yaml': yaml(fermata('Fleet', { name: namespace }, fleet)),
    'clusters/all.yaml': yaml(...clusters),
    'profiles/all.yaml': profiles,
    ...Object.fromEntries(ENTRIES.map((entry) => [`config/${entry}.yaml`, yaml(...configOf(model, entry))])),
    'charts/soak/Chart.yaml': 'apiVersion: v2\nname: soak\nversion: 1.0.0\n',
    'charts/soak/templates/objects.yaml': TEMPLATE,
    ...(slip === 'break a file' && { 'profiles/all.yaml': profiles.slice(0, -5) }),
    ...(slip === 'blank the profiles' && { 'profiles/all.yaml': '' }),
    ...(slip === 'blank a config file' && { 'config/left.yaml': '' }),
    ...(slip === 'delete profiles/' && { profiles: null }),
  };
}
