import pLimit from 'p-limit';

import { explain } from '../../errors.ts';
import type { Cluster, Fleet } from '../../fleet/load-fleet.ts';
import { sameJson } from '../../json.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Connector } from '../../kube/connect.ts';
import { NOTICES_FORMAT, type NoticeMemory } from '../../notify/memory.ts';
import { LedgerStore } from '../../pass/state/ledger-store.ts';
import { SideRecord } from '../../pass/state/side-record.ts';
import { folderSecrets } from '../../secrets/folder-secrets.ts';
import { Screen } from '../screen.ts';
import { getsPasses } from './fleet-state.ts';
import type { CiJob } from './job.ts';

const SIDE_BY_SIDE = 16;

/** A job has no store, so every cluster keeps a copy of what has been told. Any one of them is enough. */
export class NoticeCopies {
  readonly #job: CiJob;
  readonly #fleet: Fleet;
  readonly #connector: Connector;
  /** Of the clusters that answered. */
  readonly #copies = new Map<Cluster, NoticeMemory | undefined>();

  constructor(job: CiJob, fleet: Fleet) {
    const { env } = job.host;
    this.#job = job;
    this.#fleet = fleet;
    this.#connector = new Connector(env, folderSecrets(env), new Screen(job.host));
  }

  get isReached(): boolean {
    return this.#copies.size > 0;
  }

  /** The newest copy. A cluster that does not answer has had its error reported by its pass. */
  async read(): Promise<NoticeMemory | undefined> {
    const keepers = this.#fleet.clusters.filter(getsPasses);
    await pLimit(SIDE_BY_SIDE).map(keepers, (cluster) =>
      this.#using(cluster, async (record, kube) => {
        // This refuses a connection that leads to another cluster.
        await LedgerStore.open(kube, {
          fleet: this.#fleet.name,
          cluster: cluster.name,
          previousName: cluster.spec.previousName,
        });
        this.#copies.set(cluster, await record.readUnlessDamaged());
      }).catch(() => undefined),
    );
    return [...this.#copies.values()].sort((a, b) => (b?.surveyed ?? 0) - (a?.surveyed ?? 0))[0];
  }

  async save(memory: NoticeMemory): Promise<void> {
    const outdated = [...this.#copies].filter(
      ([, copy]) => !sameJson(copy?.mailboxes ?? [], memory.mailboxes),
    );
    await pLimit(SIDE_BY_SIDE).map(outdated, ([cluster]) =>
      this.#using(cluster, (record) => record.update(() => memory)).catch((error: unknown) =>
        this.#job.note(
          `Warning: ${cluster.name} did not take the record of notifications: ${explain(error)}`,
        ),
      ),
    );
  }

  #using(
    cluster: Cluster,
    use: (record: SideRecord<NoticeMemory>, kube: KubeClient) => Promise<void>,
  ): Promise<void> {
    return this.#connector.using({ cluster: cluster.name, connection: cluster.connection }, (kube) =>
      use(new SideRecord(kube, this.#fleet.name, 'notifications', NOTICES_FORMAT), kube),
    );
  }
}
