import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs, styleText } from 'node:util';
import { narrate, say, SCENES } from './scenes.ts';
import { setStage } from './stage.ts';

const { values } = parseArgs({
  options: { keep: { type: 'boolean' }, dist: { type: 'string', default: 'dist' } },
});
const heading = (text: string) => console.log(`\n${styleText('bold', text)}`);

console.log('Starting two Kubernetes control planes, a git server and the hub, all on loopback.');
const stage = await setStage(values.dist);
try {
  for (const [index, [title, play]] of Object.entries(SCENES).entries()) {
    heading(`${index + 1}. ${title}`);
    await play(stage);
  }
  if (values.keep) await stayUp();
} finally {
  await stage.close();
}

async function stayUp() {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
  const { repo, env, tools, program, hub } = stage;
  heading('It keeps running until Ctrl-C.');
  say(`The fleet page is at ${hub}/ and its token is ${env.FERMATA_STATUS_TOKEN}`);
  heading('To change the fleet, in another terminal:');
  say(`cd ${repo.dir}`);
  say(
    `export ${Object.entries(env)
      .map(([name, value]) => `${name}=${value}`)
      .join(' ')}`,
  );
  say(`export PATH=${[...new Set(Object.values(tools).map(dirname))].join(':')}:$PATH`);
  say(`alias fermata='node ${program}'`);
  say('$EDITOR profiles/shop.yaml && fermata plan');
  say('git commit -am "Try something" && git push origin main');

  while (!stop.signal.aborted) {
    const commit = await stage.announce();
    if (commit) {
      heading(`Pushed ${commit.slice(0, 7)}`);
      await narrate(stage, commit);
    }
    await sleep(500);
  }
}
