import { remember } from '../../collections.ts';
import { idOfKey, type KubeObject } from '../../fleet/objects.ts';
import type { KubeClient } from '../../kube/client.ts';

export const NAME_THE_CONTEXT =
  'Name the cluster that it runs in with --from-context, or this one if it has gone';

/** Where another tool's objects may be: in the cluster itself, or in the one that `--from-context` names. */
export class Places {
  readonly own: KubeClient;
  readonly isContextNamed: boolean;
  readonly #elsewhere: KubeClient | undefined;
  readonly #lists = new Map<string, Promise<KubeObject[]>>();

  private constructor(own: KubeClient, isContextNamed: boolean, elsewhere: KubeClient | undefined) {
    this.own = own;
    this.isContextNamed = isContextNamed;
    this.#elsewhere = elsewhere;
  }

  /** Two contexts may reach one cluster. */
  static async of(own: KubeClient, named: KubeClient | undefined): Promise<Places> {
    if (!named) return new Places(own, false, undefined);
    const [ours, theirs] = await Promise.all([own, named].map((one) => one.get('Namespace//kube-system')));
    return new Places(own, true, ours?.metadata.uid === theirs?.metadata.uid ? undefined : named);
  }

  get hasElsewhere(): boolean {
    return this.#elsewhere !== undefined;
  }

  list(type: string, isElsewhere: boolean): Promise<KubeObject[]> {
    const kube = (isElsewhere && this.#elsewhere) || this.own;
    return remember(this.#lists, `${type} ${String(isElsewhere)}`, () => kube.list(type));
  }

  /** Whether the cluster that manages this one has the kind. */
  async serves(type: string): Promise<boolean> {
    return (await (this.#elsewhere ?? this.own).discovery.catalog()).find(idOfKey(type)) !== undefined;
  }
}
