import { remember } from '../../collections.ts';
import { FermataError } from '../../errors.ts';
import type {
  ConfigContent,
  ContentSource,
  EncryptedFile,
  EncryptedManifests,
} from '../../fleet/desired-set.ts';
import { readManifests } from '../../fleet/manifests.ts';
import { keyOf, type KubeObject } from '../../fleet/objects.ts';
import type { SealedFile } from '../../fleet/recipe.ts';
import { unsealed, type Opened } from '../../fleet/sealed-values.ts';
import { substitute } from '../../fleet/substitution.ts';
import { valueOf, type YamlNode } from '../../fleet/yaml/nodes.ts';
import type { Redactor } from '../../redactor.ts';
import type { Sops } from '../../secrets/sops.ts';

interface Decrypted {
  readonly documents: YamlNode[];
  /** By their ciphertexts. */
  readonly values: [string, Opened][];
}

/** Decrypts each file once in a pass, substitutes it, and teaches the redactor what was in it. */
export class Decrypter {
  readonly #sops: Sops;
  readonly #content: Pick<ContentSource, 'scope'>;
  readonly #redactor: Redactor;
  readonly #signal: AbortSignal;
  readonly #files = new Map<string, Promise<Decrypted>>();

  constructor(sops: Sops, content: Pick<ContentSource, 'scope'>, redactor: Redactor, signal: AbortSignal) {
    this.#sops = sops;
    this.#content = content;
    this.#redactor = redactor;
    this.#signal = signal;
  }

  async documentsOf(file: EncryptedFile): Promise<YamlNode[]> {
    return (await this.#decrypt(file)).documents;
  }

  async objectsOf({ objects, encrypted, sealed = [] }: ConfigContent): Promise<KubeObject[]> {
    const whole = await Promise.all(encrypted.map((file) => this.#objectsIn(file)));
    const values = new Map((await Promise.all(sealed.map((file) => this.#valuesIn(file)))).flat());
    const clear =
      values.size > 0 ? objects.map((one) => unsealed(one, (ciphertext) => values.get(ciphertext))) : objects;
    return [...clear, ...whole.flat()];
  }

  async #objectsIn(file: EncryptedManifests): Promise<KubeObject[]> {
    const objects = readManifests(await this.documentsOf(file), file.path, file.namespace).map(
      ({ object }) => object,
    );
    const wanted = objects.filter((object) => file.keys?.includes(keyOf(object)) ?? true);
    if (wanted.length >= (file.keys?.length ?? 0)) return wanted;
    throw new FermataError('secret', `${file.path} decrypts to other objects than it names`, {
      hint: 'Encrypt it again.',
    });
  }

  async #valuesIn(file: SealedFile): Promise<[string, Opened][]> {
    if (file.use === 'manifests') return (await this.#decrypt(file)).values;
    const data = await this.#sops.decryptData(file, this.#signal);
    this.#redactor.learn([...data.values()].map(String));
    return [...data].map(([ciphertext, bytes]) => [ciphertext, { bytes }]);
  }

  #decrypt(file: EncryptedFile): Promise<Decrypted> {
    return remember(this.#files, file.text, async () => {
      const { documents, secrets } = await this.#sops.decrypt(file, this.#signal);
      this.#redactor.learn(secrets.map(([, secret]) => valueOf(secret)));
      const scope = await this.#content.scope();
      const substituted = (node: YamlNode): YamlNode => substitute(node, scope, `${file.path} (decrypted)`);
      const clear = documents.map(substituted);
      const values = secrets.map(
        ([ciphertext, secret]) => [ciphertext, valueOf(substituted(secret))] as const,
      );
      this.#redactor.learn(values.map(([, value]) => value));
      return {
        documents: clear,
        values: values.map(([ciphertext, value]): [string, Opened] => [ciphertext, { value }]),
      };
    });
  }
}
