import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { FileTree } from '../../src/fleet/file-tree.ts';
import { RemoteRepository, type RemoteOptions } from '../../src/git/remote.ts';
import { Http } from '../../src/http/http.ts';
import { scratchFolder } from '../preview/planning.ts';
import { createRepo, type Files } from '../testbed/git-repo.ts';
import { startGitServer, type GitServerOptions } from '../testbed/git-server.ts';

export async function servedRepo(files: Files, options?: GitServerOptions) {
  const folder = scratchFolder();
  const server = await startGitServer(join(folder, 'server'), options);
  onTestFinished(() => server.close());
  const repo = await createRepo(join(folder, 'repo'));
  const published = await server.publish(repo, 'acme/fleet');
  const push = async (changes: Files) => {
    const commit = await repo.commit(changes);
    await published.push();
    return commit;
  };
  const directory = join(folder, 'mirrors');
  const open = (more: Partial<RemoteOptions> = {}) =>
    new RemoteRepository({ url: published.url, root: '.', directory, http: new Http({}), env: {}, ...more });
  return { server, repo, published, directory, push, open, first: await push(files) };
}

/** Every file by path. An empty folder shows as a path that ends in a slash. */
export async function filesOf(tree: FileTree, folder = ''): Promise<Record<string, string>> {
  const entries = await tree.list(folder);
  const files: Record<string, string> = entries.length > 0 ? {} : { [`${folder}/`]: '' };
  for (const { name, type } of entries) {
    const path = join(folder, name);
    if (type === 'folder') Object.assign(files, await filesOf(tree, path));
    else files[path] = `${await tree.id(path)} ${Buffer.from(await tree.read(path)).toString()}`;
  }
  return files;
}
