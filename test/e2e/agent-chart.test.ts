import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually } from '../testbed/eventually.ts';
import { kubeconfigOf } from '../testbed/kubeconfig.ts';
import { one } from '../testbed/shared-clusters.ts';
import { configMap, object, secret } from './harness/objects.ts';
import { AGENT_TOKEN, createWorld } from './harness/world.ts';

const CHART = 'infra/agent/chart';
const REQUIRED = { hub: 'https://hub.example.com', cluster: 'one', image: { repository: 'fermata-agent' } };

test.each(['Deployment', 'CronJob'])(
  'as a %s the chart gives a restricted pod, whose arguments, variables and account converge the cluster',
  async (mode) => {
    const w = await createWorld('pull');
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await one.apply(object('v1', 'Namespace', w.ns, { metadata: { labels } }));
    await w.plant(secret('own-token', { token: AGENT_TOKEN }));
    const role = object('rbac.authorization.k8s.io/v1', 'ClusterRole', w.ns, {
      rules: [{ apiGroups: [''], resources: ['nodes'], verbs: ['delete'] }],
    });
    await w.commit({ releases: [w.release('web', [configMap('web'), role])] });
    const values = {
      ...REQUIRED,
      mode,
      hub: (await w.serve()).url,
      token: { existingSecret: 'own-token' },
      sopsAgeKey: { existingSecret: 'age' },
      namedSecrets: { existingSecret: 'logins' },
      tolerations: [{ key: 'edge', operator: 'Exists' }],
    };
    await one.helm(['install', 'agent', CHART, '--namespace', w.ns, '--values', '-'], {
      input: JSON.stringify(values),
    });
    if (mode === 'CronJob')
      await one.kubectl(['create', 'job', 'tick', '--from', 'cronjob/agent', '--namespace', w.ns]);

    const { spec } = await eventually(async () => {
      const { items } = JSON.parse(
        await one.kubectl(['get', 'pods', '--namespace', w.ns, '--output', 'json']),
      );
      return items[0] ?? false;
    });
    const [{ args, env, securityContext, volumeMounts }] = spec.containers;
    const given = Object.fromEntries(
      env.map(({ name, value, valueFrom }: any) => [name, value ?? valueFrom]),
    );
    const writable = volumeMounts
      .filter(({ readOnly }: any) => !readOnly)
      .map(({ mountPath }: any) => mountPath);
    expect(securityContext.readOnlyRootFilesystem).toBe(true);
    expect(writable).toEqual([given.FERMATA_CACHE_DIR, '/tmp']);
    expect(spec.tolerations).toContainEqual(values.tolerations[0]);
    expect(given).toMatchObject({
      SOPS_AGE_KEY_FILE: '/etc/fermata/sops/age.key',
      FERMATA_SECRETS_DIR: '/etc/fermata/secrets',
    });

    // There is no container runtime, so the test does the kubelet's part.
    const { name, key } = given.FERMATA_AGENT_TOKEN.secretKeyRef;
    const token = await one.kubectl(['create', 'token', spec.serviceAccountName, '--namespace', w.ns]);
    await writeFile(w.env.KUBECONFIG, kubeconfigOf({ one: { ...one, token } }));
    const agent = w.start(args, {
      ...given,
      FERMATA_AGENT_TOKEN: atob((await w.get('Secret', name)).data[key]),
      FERMATA_CACHE_DIR: join(w.directory, 'cache'),
      HOME: w.directory,
    });
    await eventually(async () => expect(await w.revisions('web'), agent.output()).toEqual(['deployed']), {
      timeout: 90_000,
    });
    if (mode === 'Deployment') agent.kill('SIGTERM');
    expect((await agent.done).code).toBe(0);
  },
);

test.each([
  [{ hub: '' }, "Set hub to the hub's address"],
  [{ image: { repository: '' } }, 'Set image.repository'],
  [{ mode: 'cronjob' }, /mode.*Deployment/],
  [{ token: { value: 'in-the-clear' } }, /token.*value/],
])('the chart refuses %o', async (values, message) => {
  const input = JSON.stringify({ ...REQUIRED, ...values });
  await expect(one.helm(['template', 'agent', CHART, '--values', '-'], { input })).rejects.toThrow(message);
});
