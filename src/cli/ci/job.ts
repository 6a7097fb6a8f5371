import { appendFile } from 'node:fs/promises';

import { explain, FermataError, hasCode, messageOf } from '../../errors.ts';
import type { ForgeApi } from '../../forges/forge.ts';
import { actionsRunner } from '../../forges/github/runner.ts';
import { gitlabRunner } from '../../forges/gitlab/runner.ts';
import type { Watched } from '../../forges/names.ts';
import type { Runner } from '../../forges/runner.ts';
import type { Repository } from '../../git/repository.ts';
import { prose } from '../../report/markdown.ts';
import { printNotice, type Host } from '../console.ts';
import { connect, type Connection, type RepositoryOptions } from './connect.ts';

export interface JobOptions extends RepositoryOptions {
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

  private constructor(host: Host, runner: Runner, connection: Connection, summaryFile: string | undefined) {
    this.host = host;
    this.runner = runner;
    this.repository = connection.repository;
    this.watched = connection.watched;
    this.#api = connection.forge?.api(host.signal);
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
    const connection = await connect(options, host.env, runner);
    return new CiJob(host, runner, connection, options.summary ?? runner.summaryFile);
  }

  /** For the log now, and for the summary. */
  note(text: string): void {
    if (!this.#notes.has(text)) printNotice(this.host, text);
    this.#notes.add(text);
  }

  /** Nothing if the job has no login, or the forge does not answer. */
  async ask<T>(read: (api: ForgeApi) => Promise<T>): Promise<T | undefined> {
    let answer: T | undefined;
    if (this.#api) await this.post(async (api) => (answer = await read(api)));
    return answer;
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
