import { tmpdir } from 'node:os';

import { installPrograms } from '../programs.ts';

// A step of the Dockerfile: helm, sops and kustomize for the machine that it builds on.

const [folder = 'bin'] = process.argv.slice(2);
const architecture = process.arch === 'arm64' ? 'arm64' : 'amd64';
await installPrograms(folder, { env: process.env, architecture, cacheDir: tmpdir() });
