import { MANAGER } from '../decide/marks.ts';
import { mergePatch } from '../decide/merge-patch.ts';
import type { Write } from '../decide/operations.ts';
import type { KubeObject } from '../fleet/objects.ts';
import type { Json } from '../json.ts';
import { unless } from './api-error.ts';
import type { KubeClient } from './client.ts';
import type { ApiRequest } from './transport.ts';

export interface WriteOptions {
  readonly manager?: string;
  /** Drop unknown fields instead of refusing them, as client-side apply does. */
  readonly lenient?: boolean;
  readonly urgent?: boolean;
}

/** Sends writes to a cluster. The linter lets only the executor, and Fermata's own records, have one. */
export class KubeWriter {
  readonly #kube: KubeClient;
  readonly #dryRun: 'All' | undefined;

  constructor(kube: KubeClient, dryRun?: 'All') {
    this.#kube = kube;
    this.#dryRun = dryRun;
  }

  /** Writes an object the way its owner does. Only a client-side apply needs `live`. */
  write({ object, writer, previous }: Write, live: KubeObject | undefined): Promise<KubeObject> {
    const options = { manager: writer.manager, lenient: !writer.serverSide };
    if (writer.serverSide) return this.apply(object, options);
    if (!live) return this.create(object, options);
    return this.patch(object, mergePatch(previous, object, live), options);
  }

  /** A forced server-side apply. */
  async apply(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const request = this.#request('PATCH', await this.#kube.pathFor(object), object, options);
    const query = { ...request.query, force: 'true' };
    return this.#kube.objectAt({ ...request, contentType: 'application/apply-patch+yaml', query });
  }

  async create(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const path = await this.#kube.pathFor(object);
    return this.#kube.objectAt(this.#request('POST', path.slice(0, path.lastIndexOf('/')), object, options));
  }

  /** Fails with a 409 if the object has changed since its `resourceVersion`. */
  async replace(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    return this.#kube.objectAt(this.#request('PUT', await this.#kube.pathFor(object), object, options));
  }

  async patch(
    object: KubeObject,
    patch: Json,
    options: WriteOptions = {},
    type: 'merge' | 'strategic-merge' | 'json' = 'merge',
  ): Promise<KubeObject> {
    const request = this.#request('PATCH', await this.#kube.pathFor(object), patch, options);
    return this.#kube.objectAt({ ...request, contentType: `application/${type}-patch+json` });
  }

  /** Unlike an apply, this also takes out the fields that others have added. */
  setSpec(object: KubeObject): Promise<KubeObject> {
    return this.patch(object, [{ op: 'replace', path: '/spec', value: object.spec }], {}, 'json');
  }

  /** Deletes the very object that was read, never a later one of its name. It is no error if that is gone. */
  async delete(live: KubeObject, propagationPolicy: 'Background' | 'Orphan' = 'Background'): Promise<void> {
    await unless(
      [404, 409],
      this.#delete(live, { propagationPolicy, preconditions: { uid: live.metadata.uid } }),
    );
  }

  /** Fails with a 409 if the object has changed since it was read. */
  async deleteUnchanged(live: KubeObject): Promise<void> {
    const { uid, resourceVersion } = live.metadata;
    await unless(
      [404],
      this.#delete(live, { propagationPolicy: 'Background', preconditions: { uid, resourceVersion } }),
    );
  }

  async #delete(live: KubeObject, body: Json): Promise<unknown> {
    return this.#kube.transport.send({
      method: 'DELETE',
      path: await this.#kube.pathFor(live),
      body,
      guard: this.#kube.guard,
    });
  }

  #request(method: ApiRequest['method'], path: string, body: Json, options: WriteOptions): ApiRequest {
    const { manager = MANAGER, lenient, urgent } = options;
    const query = {
      fieldManager: manager,
      fieldValidation: lenient ? 'Ignore' : 'Strict',
      dryRun: this.#dryRun,
    };
    return { method, path, body, query, urgent, guard: this.#dryRun ? undefined : this.#kube.guard };
  }
}

/** Asks what a write would do. The API server validates and admits it, and stores nothing. */
export function dryRuns(kube: KubeClient): Omit<KubeWriter, 'delete' | 'deleteUnchanged'> {
  return new KubeWriter(kube, 'All');
}
