import { execa } from 'execa';
import type { Source } from './tool.ts';

/** An npm package that is too large to be a dependency of the project. */
export function npm(name: string, version: string, script: string): Source {
  return {
    description: `npm's ${name}@${version}`,
    key: `npm-${name}-${version}`,
    program: `node_modules/${name}/${script}`,
    async install(directory) {
      const flags = ['--prefix', directory, '--ignore-scripts', '--no-audit', '--no-fund'];
      await execa('npm', ['install', ...flags, `${name}@${version}`], { cwd: directory, stdin: 'ignore' });
    },
  };
}
