import { appendFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';

import { variable, type Environment } from '../../environment.ts';
import { explain, FermataError, hasCode, messageOf } from '../../errors.ts';
import type { Forge, ForgeApi } from '../../forges/forge.ts';
import { actionsRunner } from '../../forges/github/runner.ts';
import { gitlabRunner } from '../../forges/gitlab/runner.ts';
import { readLogin } from '../../forges/login.ts';
import type { Watched } from '../../forges/names.ts';
import { openForge } from '../../forges/open-forge.ts';
import type { Runner } from '../../forges/runner.ts';
import { forgeSetting, readHostedRepo } from '../../forges/settings.ts';
import { Checkout } from '../../git/checkout.ts';
import { findGitDir } from '../../git/layout.ts';
import { openRepository } from '../../git/open-repository.ts';
import type { Repository } from '../../git/repository.ts';
import { branchOf } from '../../hub/settings.ts';
import { prose } from '../../report/markdown.ts';
import { printNotice, type Host } from '../console.ts';

export interface JobOptions {
  readonly repo: string;
  readonly path?: string;
  readonly summary?: string;
}

/** One CI job: its repository, and the ways in which it tells people. */
export class CiJob {
  readonly host: Host;
  readonly runner: Runner;
  readonly repository: Repository;
  readonly watched: Watched;
  readonly #api: ForgeApi | undefined;
  readonly #summaryFile: string | undefined;
  readonly #notes = new Set<string>();

  private constructor(host: Host, runner: Runner, opened: Opened, summaryFile: string | undefined) {
    this.host = host;
    this.runner = runner;
    this.repository = opened.repository;
    this.watched = opened.watched;
    this.#api = opened.forge?.api(host.signal);
    this.#summaryFile = summaryFile;
  }

  static async open(options: JobOptions, host: Host): Promise<CiJob> {
    const runner = gitlabRunner(host.env) ?? actionsRunner(host.env);
    if (!runner) {
      throw new FermataError('usage', 'this is no job of GitHub Actions, GitLab CI or Gitea Actions', {
        hint: 'fermata init --ci writes a workflow for each. Elsewhere, run fermata plan, apply and sweep.',
      });
    }
    // Names and errors are printed, and must not be taken for commands.
    if (runner.preamble) host.stderr.write(`${runner.preamble}\n`);
    const opened = await open(options, withDefaults(host.env, runner), runner);
    return new CiJob(host, runner, opened, options.summary ?? runner.summaryFile);
  }

  /** For the log now, and for the summary. */
  note(text: string): void {
    if (!this.#notes.has(text)) printNotice(this.host, text);
    this.#notes.add(text);
  }

  /** What the forge does not take is noted, and does not fail the job. */
  async post(write: (api: ForgeApi) => Promise<unknown>, onRefusal = this.noteRefusal): Promise<void> {
    if (!this.#api) {
      this.note('Nothing is posted, since FERMATA_FORGE_TOKEN is not set.');
      return;
    }
    await write(this.#api).catch((error: unknown) => {
      // A job that is cancelled leaves its status pending, for the next to settle.
      if (hasCode(error, 'forge')) onRefusal(error);
      else if (!hasCode(error, 'interrupted')) throw error;
    });
  }

  readonly noteRefusal = (error: unknown): void => this.note(`Warning: ${explain(error)}`);

  async writeSummary(markdown: string): Promise<void> {
    if (this.#summaryFile === undefined) return;
    const blocks = [markdown, ...[...this.#notes].map((note) => `> ${prose(note)}`)];
    await appendFile(this.#summaryFile, `${blocks.join('\n\n')}\n`).catch((error: unknown) =>
      this.note(`Warning: cannot write the summary: ${messageOf(error)}`),
    );
  }
}

/** The variables that a hub would have. */
function withDefaults(given: Environment, runner: Runner): Environment {
  const env = { ...given, FERMATA_FORGE: variable(given, 'FERMATA_FORGE') ?? runner.forge };
  return {
    ...env,
    FERMATA_REPO_URL: variable(env, 'FERMATA_REPO_URL') ?? runner.repoUrl,
    ...(!forgeSetting(env, 'REPO') && { FERMATA_FORGE_REPO: runner.repoName }),
    ...(!forgeSetting(env, 'API_URL') && { FERMATA_FORGE_API_URL: runner.apiUrl }),
    ...(readLogin(env) === undefined && { FERMATA_FORGE_TOKEN: runner.token }),
  };
}

interface Opened {
  readonly repository: Repository;
  readonly watched: Watched;
  readonly forge: Forge | undefined;
}

async function open(options: JobOptions, env: Environment, runner: Runner): Promise<Opened> {
  const root = options.path ?? variable(env, 'FERMATA_REPO_PATH') ?? '';
  const token = async (): Promise<string | undefined> => forge?.token();
  // A job that has checked nothing out reads the server, as a hub does.
  const hasNoClone = options.repo === '.' && !findGitDir(resolve('.'));
  const address = (hasNoClone && env.FERMATA_REPO_URL) || options.repo;
  const location = { address, root, directory: tmpdir(), token, env };
  const given = await openRepository(location);
  const url = given instanceof Checkout ? (env.FERMATA_REPO_URL ?? (await given.origin())) : address;
  const forge = openForge(env, readHostedRepo(env, url));
  const watched = { branch: branchOf(env), repoPath: (await given.whereabouts()).root };
  if (!(given instanceof Checkout)) return { repository: given, watched, forge };

  const password = await token();
  const login = password === undefined ? runner.gitLogin : `x-access-token:${password}`;
  return { repository: await openRepository({ ...location, upstream: { url, login } }), watched, forge };
}
