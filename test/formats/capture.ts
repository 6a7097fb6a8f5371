import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { execa } from 'execa';

// Prints what the hub and the passes of a running demo have stored, byte for byte, as a file for fixtures/captured/.
// Run `npm run demo -- --keep` at the commit, and this with the variables that it prints.

const cache = process.env.FERMATA_CACHE_DIR ?? '';
const root = join(cache, readdirSync(cache).find((name) => name.startsWith('hub-')) ?? '', 'store');
const store = readdirSync(root, { recursive: true, withFileTypes: true })
  .filter((entry) => entry.isFile())
  .map((entry) => join(entry.parentPath, entry.name))
  .sort()
  .map((path) => [relative(root, path), readFileSync(path, 'base64')]);

const get = [
  '--context=production',
  '--namespace=fermata-system',
  'get',
  'secrets,configmaps',
  '--output=json',
];
const { items } = JSON.parse((await execa('kubectl', [...get, '--selector=fermata/fleet'])).stdout);
const cluster = items.map(({ metadata, data }: any) => [metadata.name, Object.values(data)[0]]);
console.log(
  JSON.stringify({ store: Object.fromEntries(store), cluster: Object.fromEntries(cluster) }, null, 2),
);
