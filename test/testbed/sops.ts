import { execa } from 'execa';
import { ensureTools } from './tools.ts';

/** A new age key, and a function that encrypts YAML for it with the real sops. */
export async function createSopsKey() {
  const tools = await ensureTools(['sops', 'age-keygen']);
  const { stdout: key } = await execa(tools['age-keygen']);
  const recipient = /public key: (\S+)/.exec(key)?.[1] ?? '';
  const encrypt = async (text: string, ...flags: string[]) => {
    const args = [
      '--encrypt',
      '--age',
      recipient,
      '--input-type=yaml',
      '--output-type=yaml',
      ...flags,
      '/dev/stdin',
    ];
    const options = { input: text, env: { PATH: process.env.PATH }, extendEnv: false };
    return (await execa('sh', ['-c', 'cat | "$@"', 'sh', tools.sops, ...args], options)).stdout;
  };
  return { key, encrypt };
}
