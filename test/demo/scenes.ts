import { strict as assert } from 'node:assert';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { styleText } from 'node:util';
import { pullRequestPayload } from '../forges/github/fake-github.ts';
import { eventually } from '../testbed/eventually.ts';
import type { Stage } from './stage.ts';

export const say = (text = '') => console.log(text.replace(/^(?=.)/gm, '  '));
const dim = (text: string) => styleText('dim', text);

/** Prints what the hub did about a push, from its log, and the status that it set on the commit. */
export async function narrate(stage: Stage, commit: string) {
  const lines = (await stage.news()).filter(
    ({ item, level, status }) => item ?? (level === 'error' && !status),
  );
  for (const { cluster = '', msg, revision, reason } of lines.sort((a, b) =>
    (a.cluster ?? '').localeCompare(b.cluster ?? ''),
  )) {
    say(
      `${cluster.padEnd(11)} ${msg}${dim(revision ? `, revision ${revision}` : '')}${reason ? `: ${reason}` : ''}`,
    );
  }
  const status = stage.github.statuses.findLast(
    ({ sha, context }) => sha === commit && !context.includes('plan'),
  );
  say(dim(`status of ${commit.slice(0, 7)}: ${status?.state}, ${status?.description}`));
  return status?.state;
}

async function push(stage: Stage, expected = 'success') {
  await stage.remote.push();
  assert.equal(await narrate(stage, (await stage.announce()) ?? ''), expected);
}

/** Stays through the soak, and until the agent has reported. */
async function pushAndWait(stage: Stage) {
  await stage.remote.push();
  await stage.announce();
  const commit = await stage.repo.head();
  const isDone = () => stage.github.statuses.findLast(({ sha }) => sha === commit)?.state === 'success';
  await eventually(isDone, { timeout: 120_000 });
  await narrate(stage, commit);
}

const imagesOf = ({ staging, production }: Stage) =>
  Promise.all(
    [staging, production].map(
      async (cluster) =>
        (await cluster.get('Deployment', 'shop', 'shop')).spec.template.spec.containers[0].image,
    ),
  );

async function edit({ repo }: Stage, path: string, from: string | RegExp, to: string, message: string) {
  const text = await readFile(join(repo.dir, path), 'utf8');
  assert.notEqual(text.replace(from, to), text, `${path} has no ${from}`);
  say(dim(`$ git commit -m "${message}" ${path}`));
  return repo.commit({ [path]: text.replace(from, to) }, message);
}

async function run(stage: Stage, args: string[], env?: Record<string, string>) {
  say(dim(`$ fermata ${args.join(' ')}`));
  say(await stage.fermata(args, env));
}

export const SCENES: Record<string, (stage: Stage) => Promise<void>> = {
  async 'A first install'(stage) {
    say(dim('$ git commit -m "Add the clusters and profiles" && git push'));
    await stage.repo.commit({}, 'Add the clusters and profiles');
    await push(stage);
  },

  async 'A pull request that switches staging to another profile'(stage) {
    await stage.repo.git('switch', '--quiet', '--create', 'green');
    const head = await edit(
      stage,
      'clusters/staging.yaml',
      'ingress: blue',
      'ingress: green',
      'Switch staging to green',
    );
    await stage.remote.push('green:refs/pull/1/head');
    stage.github.pulls.set(1, { head });
    await stage.send('pull_request', pullRequestPayload(1));
    say('The hub comments:\n');
    say(
      stage.github.comments[0].body
        .replace(/<!--.*-->\n*/g, '')
        .trim()
        .replace(/^/gm, '│ '),
    );
  },

  async 'The profile switch, merged'(stage) {
    const uid = async () => (await stage.staging.get('Deployment', 'ingress', 'ingress')).metadata.uid;
    const before = await uid();
    await stage.repo.git('switch', '--quiet', 'main');
    await stage.repo.git('merge', '--quiet', 'green');
    await push(stage);
    assert.equal(await uid(), before);
    say(
      `Deployment/ingress/ingress is the same object as before (${before.slice(0, 8)}). Production got no pass.`,
    );
  },

  async 'A config change'(stage) {
    await edit(stage, 'config/shop/settings.yaml', 'Welcome to the shop', 'Winter sale', 'Announce the sale');
    await push(stage);
  },

  async 'A removal, while the release is suspended'(stage) {
    await run(stage, ['suspend', 'shop/cache', '--cluster', 'production', '--reason', 'incident']);
    await edit(stage, 'profiles/shop.yaml', /\n+ {4}- name: cache[^]*/, '\n', 'Remove the cache');
    await push(stage);
    assert.equal(await stage.production.get('Deployment', 'shop', 'cache'), undefined);
  },

  async Drift(stage) {
    const scale = ['scale', 'deployment/shop', '--replicas=0', '--namespace', 'shop'];
    say(dim(`$ kubectl --context production ${scale.join(' ')}`));
    await stage.production.kubectl(scale);
    await run(stage, ['sweep']);
    assert.equal((await stage.production.get('Deployment', 'shop', 'shop')).spec.replicas, 2);
  },

  async 'A cluster that the hub cannot reach'(stage) {
    const edge = await stage.testbed.startCluster('edge');
    const { token, tokenSha256 } = JSON.parse(await stage.fermata(['token', '--output', 'json']));
    const cluster = `apiVersion: fermata/v1
kind: Cluster
metadata:
  name: edge
  labels: {env: edge, ingress: green}
spec:
  connection: {agent: {tokenSha256: "${tokenSha256}"}}
  vars: {domain: edge.example.com}
`;
    say(dim('$ git commit -m "Add edge, in pull mode" clusters/edge.yaml'));
    await stage.repo.commit({ 'clusters/edge.yaml': cluster }, 'Add edge, in pull mode');
    await push(stage, 'pending');
    await run(stage, ['agent', '--hub', stage.hub, '--cluster', 'edge', '--once'], {
      KUBECONFIG: edge.kubeconfigPath,
      FERMATA_AGENT_TOKEN: token,
    });
    await stage.keepAgent(edge.kubeconfigPath, token);
  },

  async 'A bad commit stops at the canary'(stage) {
    const rollout = `spec:
  rollout:
    stages:
      - {name: canary, clusterSelector: {matchLabels: {env: staging}}, soak: 10s}
`;
    await edit(stage, 'fermata.yaml', /^spec:\n/m, rollout, 'Make staging the canary');
    await pushAndWait(stage);
    const before = await imagesOf(stage);
    const typo = 'timeout: 5s\n      values:\n        image: nginx:missing\n        host:';
    await edit(stage, 'profiles/shop.yaml', 'values:\n        host:', typo, 'Upgrade the shop');
    await push(stage, 'failure');
    assert.deepEqual(await imagesOf(stage), before);
    say('Staging has rolled back. Production and edge never got the commit.');
  },

  async 'Its fix goes through'(stage) {
    await edit(
      stage,
      'profiles/shop.yaml',
      /timeout: 5s\n *(values:\n.*):missing/,
      '$1:1.27.2-alpine',
      'Correct the tag',
    );
    await push(stage, 'pending');
    await pushAndWait(stage);
    assert.deepEqual(await imagesOf(stage), ['nginx:1.27.2-alpine', 'nginx:1.27.2-alpine']);
  },

  async 'The fleet, and what has happened to the shop'(stage) {
    await run(stage, ['status', '--hub', stage.hub]);
    await run(stage, ['history', 'shop/shop', '--cluster', 'staging']);
  },
};
