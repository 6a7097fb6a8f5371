import { posix } from 'node:path';

import { groupBy, sortedSet } from '../../collections.ts';
import { schemaFiles } from '../../fleet/json-schema.ts';
import { sameJson, sha256, toJson, type JsonObject } from '../../json.ts';
import type { Findings } from '../findings.ts';
import {
  idOfRelease,
  type Config,
  type Copies,
  type Login,
  type Model,
  type Release,
  type Style,
} from '../model.ts';
import { reference, spell, spelledOut } from '../references.ts';
import { placeCharts } from './charts.ts';
import { configItems, entryOf, firstOf, releaseItems, tidy, type Item } from './items.ts';
import { asName, NAME_LABEL, orderOf, profilesOf, type Order, type Profile } from './profiles.ts';
import { beyond, commonTo, mapVariants, unique, Variables } from './variables.ts';
import { YamlWriter } from './yaml.ts';

/** A profile repository, and where each release of the model went. */
export interface Layout {
  readonly files: ReadonlyMap<string, Uint8Array>;
  readonly clusters: readonly string[];
  readonly releases: readonly {
    readonly cluster: string | undefined;
    readonly release: Release;
    readonly profile: string;
  }[];
}

/** The one writer. What clusters share stands once, and what differs is a variable or an optional values file. */
export function layOut(fleet: string, given: Model, findings: Findings): Layout {
  const { model, files: charts } = placeCharts(withValidNames(given));
  return new Writer(model, findings, charts).write(fleet);
}

/** A context's name may be an ARN, which no Cluster can have. */
function withValidNames({ clusters, units }: Model): Model {
  const taken = new Set<string>();
  const names = new Map(
    clusters.map(({ name }) => [name, unique(asName(name.replace(/^arn:.*\//, '')), taken)]),
  );
  return {
    clusters: clusters.map((one) => {
      const name = names.get(one.name) ?? one.name;
      return {
        ...one,
        name,
        context: one.context === name ? undefined : one.context,
        labels: { ...one.labels, [NAME_LABEL]: one.labels?.[NAME_LABEL] ?? name },
      };
    }),
    units: units.map((unit) => ({ ...unit, clusters: unit.clusters.map((name) => names.get(name) ?? name) })),
  };
}

class Writer {
  readonly #model: Model;
  readonly #findings: Findings;
  readonly #files: Map<string, Uint8Array>;
  readonly #variables: Variables;
  readonly #yaml = new YamlWriter();
  readonly #releases: readonly Item<Release>[];
  readonly #taken = { values: new Set<string>(), config: new Set<string>() };

  constructor(model: Model, findings: Findings, files: Copies) {
    this.#model = model;
    this.#findings = findings;
    this.#files = new Map(files);
    this.#variables = new Variables(model.clusters);
    this.#releases = releaseItems(model.units, this.#variables, findings);
  }

  write(fleet: string): Layout {
    const { clusters, units } = this.#model;
    const profiles = profilesOf(
      this.#releases,
      configItems(units, this.#variables, this.#findings),
      clusters,
    );
    for (const [profile, order] of orderOf(profiles, units)) {
      const { name, selector, priority } = profile;
      const releases = profile.releases.map((item) => this.#release(item, order));
      const rest = tidy({
        priority,
        dependsOn: [...order.dependsOn],
        config: this.#config(profile, order),
        releases,
      });
      this.#document(
        `profiles/${name}.yaml`,
        'Profile',
        { name },
        { clusterSelector: selector as JsonObject, ...rest },
      );
    }
    const shared = clusters.length > 1 ? commonTo(clusters.map(({ name }) => this.#variables.of(name))) : {};
    for (const { name, labels, context } of clusters)
      this.#document(
        `clusters/${name}.yaml`,
        'Cluster',
        { name, labels: { ...labels } },
        tidy({ connection: context && { context }, vars: beyond(this.#variables.of(name), shared) }),
      );
    const vars = Object.keys(shared).length > 0 ? [{ clusterSelector: {}, values: shared }] : [];
    this.#document('fermata.yaml', 'Fleet', { name: fleet }, tidy({ vars, registries: this.#registries() }));
    for (const [name, text] of Object.entries(schemaFiles())) this.#put(`schemas/${name}`, text);

    const releases = profiles.flatMap(({ name: profile, releases: items }) =>
      items.flatMap((item) =>
        [...item].map(([cluster, { thing: release }]) => ({
          cluster: cluster || undefined,
          release,
          profile,
        })),
      ),
    );
    return { files: this.#files, clusters: clusters.map(({ name }) => name), releases };
  }

  #release(item: Item<Release>, order: Order): JsonObject {
    const { name, namespace } = firstOf(item).thing;
    const isNamesake = this.#releases.some(
      (other) =>
        other !== item && firstOf(other).thing.name === name && firstOf(other).thing.namespace !== namespace,
    );
    const hasOneName = [...item.values()].every(({ thing }) => thing.name === name);
    const stem = unique(
      asName(hasOneName ? (isNamesake ? `${namespace}-${name}` : name) : firstOf(item).unit.name),
      this.#taken.values,
    );
    const entries = mapVariants(item, ({ thing }, cluster) => ({
      ...entryOf(thing),
      ...tidy({
        dependsOn: this.#existing(thing, cluster, [
          ...thing.dependsOn,
          ...(order.releases.get(cluster) ?? []),
        ]),
      }),
    }));
    const { name: own, namespace: place, chart, ...rest } = this.#variables.unify(entries, stem);
    return tidy({ name: own, namespace: place, chart, valuesFiles: this.#valuesFiles(item, stem), ...rest });
  }

  /** Those of the releases that the cluster has. */
  #existing({ place }: Release | Config, cluster: string, ids: readonly string[]): string[] {
    const has = (id: string): boolean =>
      this.#releases.some((item) =>
        [...item].some(
          ([name, { thing }]) => (name === cluster || cluster === '') && idOfRelease(thing) === id,
        ),
      );
    for (const id of ids.filter((one) => !has(one)))
      this.#findings.note(
        place,
        `its dependency on ${spell(id)} is left out, since the cluster does not have that release`,
        'If you add that release, add it to dependsOn too.',
      );
    return sortedSet(ids.filter(has));
  }

  #valuesFiles(item: Item<Release>, stem: string): (string | JsonObject)[] {
    const all = [...item].map(([cluster, { thing }]) => ({ cluster, ...thing }));
    const common = commonTo(all.map(({ values }) => values));
    const paths: (string | JsonObject)[] = [];
    const optional = (suffix: string): JsonObject => ({
      path: `values/${stem}/${reference('name')}${suffix}`,
      optional: true,
    });
    if (toJson(common) !== '{}')
      paths.push(this.#put(`values/${stem}.yaml`, this.#text(common, all[0]?.styles)));
    const own = all
      .map((one) => ({ ...one, values: beyond(one.values, common) }))
      .filter(({ values }) => toJson(values) !== '{}');
    for (const { cluster, values, styles } of own)
      this.#put(`values/${stem}/${cluster}.yaml`, this.#text(values, styles));
    if (own.length > 0) paths.push(optional('.yaml'));

    for (let index = 0; all.some(({ encrypted }) => index < (encrypted?.size ?? 0)); index++) {
      const files = all.map(({ cluster, encrypted }) => ({ cluster, file: [...(encrypted ?? [])][index] }));
      const [{ file: first } = {}] = files;
      const suffix = `.secrets${index === 0 ? '' : `-${index + 1}`}.yaml`;
      if (first && files.every(({ file }) => file?.[0] === first[0]))
        paths.push(this.#put(`secrets/${first[0]}`, first[1]));
      else {
        for (const { cluster, file } of files)
          if (file) this.#put(`values/${stem}/${cluster}${suffix}`, file[1]);
        paths.push(optional(suffix));
      }
    }
    return paths;
  }

  #config(profile: Profile, order: Order): JsonObject[] {
    // With `after`, an entry would no longer come before its profile's releases.
    const late = (cluster: string): readonly string[] =>
      (profile.releases.length === 0 && order.releases.get(cluster)) || [];
    const fieldsOf = (item: Item<Config>): Map<string, JsonObject> =>
      mapVariants(item, ({ thing }, cluster) =>
        tidy({
          ...thing.fields,
          after: this.#existing(thing, cluster, [...(thing.after ?? []), ...late(cluster)]),
        }),
      );
    const groups = groupBy(profile.config, (item) =>
      firstOf(item).thing.type === 'object' ? toJson([...fieldsOf(item)]) : item,
    );
    return [...groups.values()].map((items) => {
      const [item] = items;
      const folder = firstOf(item).thing.type === 'object' ? this.#objects(items, profile.name) : undefined;
      for (const { thing } of item.values())
        if (thing.type === 'copy') for (const [path, bytes] of thing.files) this.#put(path, bytes);
      const fields = fieldsOf(item);
      const entries = mapVariants(item, ({ thing }, cluster) => ({
        ...(thing.type === 'remote' ? thing.source : { path: thing.type === 'copy' ? thing.path : folder }),
        ...fields.get(cluster),
      }));
      return this.#variables.unify(entries, profile.name);
    });
  }

  /** Objects that shared a file still do. Gives their folder. */
  #objects(items: readonly Item<Config>[], profile: string): string {
    const folder = `config/${unique(profile, this.#taken.config)}`;
    const names = new Set(['kustomization']);
    for (const [file, group] of groupBy(items, (item) => firstOf(item).thing.place.file)) {
      const lineOf = (item: Item<Config>): number => firstOf(item).thing.place.line ?? 0;
      const texts = group
        .toSorted((left, right) => lineOf(left) - lineOf(right))
        .map((item) => {
          const { thing } = firstOf(item);
          const objects = mapVariants(item, (one) => (one.thing.type === 'object' ? one.thing.object : {}));
          return thing.type === 'object'
            ? this.#text(this.#variables.unify(objects, thing.object.metadata.name), [thing.style])
            : '';
        });
      const stem = posix
        .basename(file)
        .replace(/\.\w+$/, '')
        .replace(/^kustomization$/i, 'generated');
      this.#put(`${folder}/${unique(asName(stem), names)}.yaml`, texts.join('---\n'));
    }
    return folder;
  }

  #registries(): JsonObject[] {
    const sources = this.#model.units.flatMap(({ releases, config }) => [
      ...releases.map(({ chart, place }) => ({ ...chart, place })),
      ...config,
    ]);
    const logins = new Map<string, Login>();
    for (const { place, ...source } of sources) {
      const login = 'login' in source ? source.login : undefined;
      if (!login || sameJson(logins.get(login.url), login)) continue;
      logins.set(login.url, login);
      if (login.secret !== undefined)
        this.#findings.note(
          place,
          `${spell(login.url)} needs a login`,
          `Store it as the named secret ${login.secret}, in FERMATA_SECRETS_DIR.`,
        );
    }
    return [...logins.values()].map((login) => ({ ...login }));
  }

  #text(value: JsonObject, styles?: readonly (Style | undefined)[]): string {
    return this.#yaml.write(spelledOut(value), styles);
  }

  #document(path: string, kind: string, metadata: JsonObject, spec: JsonObject): void {
    const schema = posix.relative(posix.dirname(path), `schemas/${kind.toLowerCase()}.json`);
    const document = { apiVersion: 'fermata/v1', kind, metadata, ...tidy({ spec }) };
    // What a variable holds is never scanned for references, so it needs no escape.
    this.#put(
      path,
      `# yaml-language-server: $schema=${schema}\n${kind === 'Profile' ? this.#text(document) : this.#yaml.write(document)}`,
    );
  }

  #put(path: string, content: string | Uint8Array): string {
    const bytes = Buffer.from(content);
    if (sha256(this.#files.get(path) ?? bytes) !== sha256(bytes))
      throw new Error(`two files would be written to ${path}`);
    this.#files.set(path, bytes);
    return path;
  }
}
