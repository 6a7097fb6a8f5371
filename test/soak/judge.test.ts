import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';

import { Judge } from './judge.ts';
import { FIRST, releasesOf, type Model } from './model.ts';
import { objectsOf, RENDER, valuesOf } from './repository.ts';

// A campaign that finds nothing means something only if its judge can fail.

const things = FIRST.things.map((thing) => (thing.name === 'rules' ? { ...thing, name: 'laws' } : thing));
const NEXT: Model = { ...FIRST, feed: 1, things };

function recordOf(model: Model, name: string, version: number, status = 'deployed', values = {}) {
  const config = { ...valuesOf(model, releasesOf(model).filter((one) => one.name === name)[0]), ...values };
  const manifest = config.objects.map((object) => JSON.stringify(object)).join('\n---\n');
  const release = btoa(gzipSync(JSON.stringify({ config, manifest })).toString('base64'));
  return {
    kind: 'Secret',
    metadata: { name: `${name}.v${version}`, labels: { name, status, version } },
    data: { release },
  };
}
function objectOf(model: Model, key: string) {
  const { object, release } = objectsOf(model).get(key) ?? {};
  const annotations = release ? { 'meta.helm.sh/release-name': release } : { 'fermata/fleet': 'acme' };
  return { ...object, metadata: { ...object.metadata, annotations } };
}
const job = (render: string) => ({
  kind: 'Job',
  metadata: { name: 'hook', annotations: { [RENDER]: render } },
});

type Event = [stage: number, type: string, object: object];
const INSTALL = [
  ...[...objectsOf(FIRST).keys()].map((key) => objectOf(FIRST, key)),
  recordOf(FIRST, 'web', 1),
  recordOf(FIRST, 'db', 1),
];
const upgrade = (stage: number, status = 'deployed'): Event[] => [
  [stage, 'MODIFIED', objectOf(NEXT, 'ConfigMap/feed-left')],
  [stage, 'MODIFIED', objectOf(NEXT, 'ConfigMap/feed-right')],
  [stage, 'MODIFIED', recordOf(FIRST, 'web', 1, 'superseded')],
  [stage, 'ADDED', recordOf(NEXT, 'web', 2, status)],
  [stage, 'ADDED', objectOf(NEXT, 'ConfigMap/laws')],
  [stage, 'DELETED', objectOf(FIRST, 'ConfigMap/rules')],
];
const tooSoon = (what: string) => `${what} for a commit that the first stage had not passed`;

it.each<[string, Event[], string[]]>([
  ['a commit goes through the stages in order', [...upgrade(0), ...upgrade(1)], []],
  [
    'the later stage gets what has failed on the first',
    [...upgrade(0, 'failed'), ...upgrade(1)],
    [
      'ConfigMap/feed-left was modified',
      'ConfigMap/feed-right was modified',
      'Secret/web.v2 was added',
      'ConfigMap/laws was added',
      'ConfigMap/rules was deleted',
    ].map(tooSoon),
  ],
  [
    'a hook runs in each of two revisions',
    [
      [0, 'ADDED', job('a')],
      [0, 'ADDED', job('b')],
    ],
    [],
  ],
  [
    'a hook runs twice in one',
    [
      [0, 'ADDED', job('a')],
      [0, 'ADDED', job('a')],
    ],
    ['the hook Job/hook ran twice in one revision'],
  ],
  [
    'an object that git has is deleted',
    [[0, 'DELETED', objectOf(FIRST, 'ConfigMap/notes')]],
    ['ConfigMap/notes stayed in git, and was deleted'],
  ],
  [
    'one that git has only just got is deleted',
    [[0, 'DELETED', objectOf(NEXT, 'ConfigMap/laws')]],
    ['ConfigMap/laws stayed in git, and was deleted'],
  ],
  [
    'a claim is deleted',
    [[0, 'DELETED', objectOf(FIRST, 'PersistentVolumeClaim/data')]],
    ['the kept PersistentVolumeClaim/data was deleted'],
  ],
  [
    'a release that git has is uninstalled',
    [[0, 'MODIFIED', recordOf(FIRST, 'db', 1, 'uninstalling')]],
    ['the release db stayed in git, and was uninstalled'],
  ],
  [
    'a revision mixes two commits',
    [[0, 'ADDED', recordOf(FIRST, 'web', 2, 'deployed', { left: 'v1' })]],
    ['revision 2 of web has the values of no one commit (v1, v0)'],
  ],
])('%s', (_, events, offences) => {
  const judge = new Judge('acme');
  const installs = [0, 1].flatMap((stage) => INSTALL.map((object): Event => [stage, 'ADDED', object]));
  const seen = [...installs, ...events].map(([stage, type, object]) =>
    judge.see({ stage, type, object, commits: [FIRST, NEXT] }),
  );
  expect(seen.filter(Boolean)).toEqual(offences);
});
