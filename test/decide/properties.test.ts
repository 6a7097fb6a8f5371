import fc from 'fast-check';
import { expect, it } from 'vitest';

import { decideConfig } from '../../src/decide/config.ts';
import { decidePrune } from '../../src/decide/prune.ts';
import type { Deletion } from '../../src/decide/deletion.ts';
import { objectsIn } from '../../src/decide/helm-record.ts';
import { withProtection } from '../../src/decide/marks.ts';
import { withOwnerMarks, type Subject, type WantedObject } from '../../src/decide/observations.ts';
import type { Operation } from '../../src/decide/operations.ts';
import { decideRevision, decideUninstall, type RevisionChange } from '../../src/decide/revision.ts';
import { keyOf, type KubeObject } from '../../src/fleet/objects.ts';
import { sameJson } from '../../src/json.ts';
import { SEED } from '../fleet/harness.ts';
import { objectOf } from '../kube/objects.ts';
import { historyOf, NOW, recordOf, subjectWith } from './samples.ts';

// A model of a cluster: `fixed` stands for an immutable field, and `free` for any other.

const KEPT = ['v1 PersistentVolumeClaim', 'v1 Namespace', 'apiextensions.k8s.io/v1 CustomResourceDefinition'];
const SLOTS = [...KEPT, 'v1 Secret', 'apps/v1 Deployment', 'apps/v1 StatefulSet'].flatMap((type) =>
  ['a', 'b'].map((name) => ({ type, name })),
);
const OWNERS = {
  self: { type: 'self', marked: true },
  nobody: { type: 'nobody' },
  other: { type: 'other', name: 'x' },
} as const;
type Cluster = Map<string, { live: KubeObject; owner: keyof typeof OWNERS }>;

const rarely = <T>(usual: T, ...others: T[]) =>
  fc.oneof({ weight: 5, arbitrary: fc.constant(usual) }, fc.constantFrom(...others));
const objects = (annotations: fc.Arbitrary<object>) =>
  fc
    .uniqueArray(fc.tuple(fc.constantFrom(...SLOTS), rarely(0, 1), fc.nat(1), annotations), {
      selector: ([slot]) => slot,
      maxLength: 6,
    })
    .map((all) =>
      all.map(([{ type, name }, fixed, free, marks]) =>
        objectOf(type, { metadata: { name, annotations: marks }, fixed, free }),
      ),
    );
const marks = rarely<object>({}, { 'helm.sh/resource-policy': 'keep' }, { 'fermata/adopted': 'true' });
const hookMarks = fc.record({
  'helm.sh/hook': fc.constantFrom(
    'pre-upgrade,pre-rollback,pre-delete',
    'post-upgrade,post-rollback,post-delete',
  ),
  'helm.sh/hook-delete-policy': fc.constantFrom('before-hook-creation', 'hook-succeeded,hook-failed'),
});
const references = fc.subarray(['pvc', 'ns', 'crd', 'secret', 'deploy', 'sts']);
const situation = fc.record({
  before: objects(marks),
  strangers: objects(marks),
  after: objects(marks),
  hooks: objects(hookMarks).map((all) => all.slice(0, 2)),
  owners: fc.array(rarely<keyof typeof OWNERS>('self', 'nobody', 'other'), { minLength: 6, maxLength: 6 }),
  policy: fc.record({
    recreate: references,
    allowDelete: rarely<string[]>([], ['pvc'], ['ns', 'crd', 'secret']),
    adopt: references,
  }),
  action: fc.constantFrom('upgrade', 'rollback', 'uninstall', 'config'),
});
type Situation = typeof situation extends fc.Arbitrary<infer T> ? T : never;

function begin({ before, strangers, owners, policy, action }: Situation) {
  const subject = { ...subjectWith(policy), ...(action === 'config' && { id: 'config:c' }) };
  const cluster: Cluster = new Map();
  const put = (object: KubeObject, owner: keyof typeof OWNERS) => {
    const live = owner === 'self' ? withOwnerMarks(subject, object) : object;
    cluster.set(keyOf(object), { live: { ...live, metadata: { ...live.metadata, uid: 'u' } }, owner });
  };
  strangers.slice(0, 2).forEach((object, at) => put(object, at === 0 ? 'nobody' : 'other'));
  before.forEach((object, at) => put(object, owners[at]));
  return { subject, cluster };
}

function decide(
  subject: Subject,
  cluster: Cluster,
  action: string,
  before: KubeObject[],
  after: KubeObject[],
): readonly Operation[] {
  const record = recordOf(after);
  const target = action === 'uninstall' ? new Map<string, KubeObject>() : objectsIn(record);
  const candidate = (key: string) => {
    const found = cluster.get(key);
    return found && { object: found.live, owner: OWNERS[found.owner] };
  };
  const wanted = [...target].map(([key, given]): WantedObject => {
    const { object: live, owner = OWNERS.self } = candidate(key) ?? {};
    const object = withProtection(given, owner.type === 'nobody', action !== 'config');
    const change = !live
      ? 'absent'
      : live.fixed !== given.fixed
        ? 'immutable'
        : sameJson(live.free, given.free)
          ? 'same'
          : 'differs';
    const comparison = { type: change, fields: ['fixed'], changes: [], gainsFields: false } as const;
    const toReplace = live && { object: live, owner: OWNERS.self, adopted: owner.type === 'nobody' };
    return { key, given, object, live, owner, comparison, toReplace, pins: [], previous: [] };
  });
  const hooks = record.hooks.map(({ object }) => keyOf(object));
  const former = before
    .map(keyOf)
    .filter((key) => !target.has(key))
    .map((key) => ({
      key,
      candidate: candidate(key),
      isServed: true,
      rules: subject,
      stays: action !== 'uninstall' && hooks.includes(key),
    }));
  if (action === 'config') {
    const applied = decideConfig(subject, wanted, {}, false);
    const pruned = decidePrune(
      former.map((one) => ({ ...one, removal: { type: 'remove', approved: true } })),
      'acme',
      true,
    );
    return applied.blocks.length > 0
      ? []
      : [...applied.preamble, ...applied.operations, ...pruned.operations];
  }
  const change = {
    action,
    record,
    wanted,
    former,
    revision: 2,
    history: historyOf('deployed'),
    previous: [],
    droppedIn: 1,
    leftovers: {},
    existingHooks: new Map(hooks.flatMap((key) => (cluster.has(key) ? [[key, candidate(key)]] : []))),
  } as RevisionChange;
  const stamp = { now: NOW, description: '' };
  return (
    action === 'uninstall'
      ? decideUninstall(subject, change, undefined)
      : decideRevision(subject, change, { stamp })
  ).operations;
}

function deletionsIn(operation: Operation): readonly Deletion[] {
  if (operation.type === 'run-hooks')
    return [
      ...operation.runs.flatMap(({ replaces, ifItFails }) => [...(replaces ? [replaces] : []), ...ifItFails]),
      ...operation.afterwards,
    ];
  return operation.type === 'delete'
    ? operation.deletions
    : operation.type === 'recreate'
      ? [operation.deletion]
      : [];
}

function writesIn(operation: Operation): KubeObject[] {
  const writes =
    operation.type === 'apply' ? operation.writes : 'write' in operation ? [operation.write] : [];
  return writes.flatMap((write) => write?.object ?? []);
}

it("no operation deletes a kept kind that allowDelete does not name, or touches another owner's object", () => {
  const seen = { deletes: 0, keptDeletes: 0 };
  const SHORT: Record<string, string> = {
    PersistentVolumeClaim: 'pvc',
    Namespace: 'ns',
    CustomResourceDefinition: 'crd',
  };
  const property = fc.property(situation, (given) => {
    const { subject, cluster } = begin(given);
    const after = given.action === 'config' ? given.after : [...given.after, ...given.hooks];
    const operations = decide(subject, cluster, given.action, given.before, after);
    const deleted = operations.flatMap(deletionsIn).map(({ object }) => object);
    for (const object of [...deleted, ...operations.flatMap(writesIn)])
      expect(cluster.get(keyOf(object))?.owner).not.toBe('other');
    for (const { kind } of deleted.filter((object) => object.kind in SHORT)) {
      expect(given.policy.allowDelete).toContain(SHORT[kind]);
      seen.keptDeletes++;
    }
    seen.deletes += deleted.length;
  });
  fc.assert(property, { seed: SEED, numRuns: 800 });
  expect([seen.deletes > 200, seen.keptDeletes > 5]).toEqual([true, true]);
});

it('deciding again, after the operations have run, finds nothing to do to any object', () => {
  let busy = 0;
  const touching = (operations: readonly Operation[]) =>
    operations.filter((one) => writesIn(one).length + deletionsIn(one).length > 0);
  const property = fc.property(situation, (given) => {
    const { subject, cluster } = begin(given);
    const operations = touching(decide(subject, cluster, given.action, given.before, given.after));
    for (const operation of operations) {
      for (const { object } of deletionsIn(operation)) cluster.delete(keyOf(object));
      for (const object of writesIn(operation)) {
        // Taking an object over only marks it.
        const content =
          operation.type === 'apply' || operation.type === 'recreate' ? {} : cluster.get(keyOf(object))?.live;
        cluster.set(keyOf(object), {
          live: { ...object, ...content, metadata: object.metadata },
          owner: 'self',
        });
      }
    }
    if (operations.length > 0) busy++;
    expect(touching(decide(subject, cluster, given.action, given.before, given.after))).toEqual([]);
  });
  fc.assert(property, { seed: SEED, numRuns: 800 });
  expect(busy).toBeGreaterThan(200);
});
