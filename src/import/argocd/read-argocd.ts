import { posix } from 'node:path';

import { groupBy, sortedSet } from '../../collections.ts';
import { annotationOf } from '../../decide/marks.ts';
import { Problems } from '../../fleet/problem.ts';
import type { Selector } from '../../fleet/selector.ts';
import { objectsAt, toJson, valueAt } from '../../json.ts';
import type { Model, Unit } from '../model.ts';
import type { Built } from '../read/build.ts';
import type { Document } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';
import { filesWith, outermost, startsFor } from '../read/survey.ts';
import { referencesIn } from '../references.ts';
import { applicationsOf } from './application-set.ts';
import { contentOf, IS_APPLICATION, isApplication } from './application.ts';
import { clusterIn, IN_CLUSTER, nameOfDestination, SECRET_TYPE, type ArgoCluster } from './clusters.ts';

const DEEPEST = 10;

/** One Application. Those of one `family` are synced together, in waves. */
interface App extends Unit {
  readonly id: string;
  readonly definition: string;
  readonly family: string;
  readonly wave: number;
}

export async function readArgoCd(reading: Reading): Promise<Model> {
  const { repository, findings } = reading;
  const secrets = await filesWith(reading, new RegExp(`${SECRET_TYPE}"?:\\s*["']?cluster`));
  const documents = await new Problems().settleAll(
    secrets.manifests.map((path) => repository.files.documents(path)),
  );
  const known = documents.flat().flatMap(({ object }) => clusterIn(object) ?? []);

  const { manifests, templates } = await filesWith(reading, IS_APPLICATION);
  const explored = await outermost(
    reading,
    await startsFor(reading, manifests),
    (start) => [...start.read].filter((path) => manifests.includes(path) || start.read.size > 1),
    (start, own) => explore(own, start, known),
  );
  for (const [chart, [file]] of groupBy(
    templates.filter((path) => !explored.some(({ read }) => read.has(path))),
    (path) => path.replace(/\/?templates\/.*/, ''),
  ))
    findings.problem(
      { file, line: 1 },
      `the chart ${chart || '.'} makes Applications, and no Application in git renders it`,
      'Save the Application that does beside it, and import again.',
    );

  // Starts that define one name differently belong to different installations, each with an `in-cluster` of its own.
  const definitions = groupBy(
    explored.flatMap(({ value }) => value.apps),
    ({ id }) => id,
  );
  const isShared = ({ id, definition }: App): boolean =>
    definitions.get(id)?.some((other) => other.definition !== definition) === true;
  const apps = new Map<string, App>();
  for (const { start, apps: own } of explored.map(({ value }) => value)) {
    const local = own.some(isShared)
      ? posix.basename(start.folder === '.' ? repository.root : start.folder)
      : IN_CLUSTER.name;
    for (const app of own) {
      const clusters = app.clusters.map((name) => (name === IN_CLUSTER.name ? local : name));
      const key = toJson([clusters, app.definition]);
      if (!apps.has(key)) apps.set(key, { ...app, clusters });
    }
  }
  const all = [...apps.values()];
  const families = groupBy(all, ({ family, clusters }) => toJson([family, clusters]));
  const units = all.map((app): Unit => {
    const earlier =
      families.get(toJson([app.family, app.clusters]))?.filter(({ wave }) => wave < app.wave) ?? [];
    const isEmpty = ({ releases, config }: App): boolean => releases.length + config.length === 0;
    const last = Math.max(...earlier.filter((one) => !isEmpty(one)).map(({ wave }) => wave));
    return { ...app, dependsOn: earlier.filter(({ wave }) => wave === last).map(({ id }) => id) };
  });
  const names = sortedSet(
    units
      .filter(({ releases, config }) => releases.length + config.length > 0)
      .flatMap(({ clusters }) => clusters),
  );
  const labelsOf = (name: string): ArgoCluster['labels'] =>
    Object.fromEntries(
      Object.entries(known.find((one) => one.name === name)?.labels ?? {}).filter(
        ([key]) => key !== SECRET_TYPE,
      ),
    );
  return { clusters: names.map((name) => ({ name, labels: labelsOf(name) })), units };
}

async function explore(
  reading: Reading,
  start: Built,
  clusters: readonly ArgoCluster[],
): Promise<{ value: { start: Built; apps: App[] }; read: Set<string> }> {
  const { findings } = reading;
  const [apps, read, seen] = [[] as App[], new Set(start.read), new Set<string>()];
  const waveOf = ({ object }: Document): number =>
    Number(annotationOf(object, 'argocd.argoproj.io/sync-wave')) || 0;

  const add = async (
    application: Document,
    around: { name?: string; family: string; wave: number; selector?: Selector | undefined },
    depth: number,
  ): Promise<void> => {
    const { object, place } = application;
    const destination = nameOfDestination(valueAt(object, 'spec', 'destination'), clusters);
    const isAnyCluster = referencesIn(destination).length > 0;
    const [id, definition] = [object.metadata.name, toJson([object.metadata.name, object.spec])];
    if (seen.has(definition)) return;
    seen.add(definition);
    if (around.selector && !isAnyCluster) {
      findings.problem(
        place,
        "deploys to one cluster for each of the others, and git does not have Argo CD's clusters",
        'Save its cluster Secrets beside this file, and import again.',
      );
      return;
    }
    const {
      releases,
      config,
      children,
      read: own,
    } = await contentOf(reading, application, isAnyCluster ? undefined : destination);
    for (const path of own) read.add(path);
    const name = around.name ?? id;
    apps.push({
      ...around,
      id,
      definition,
      name,
      clusters: isAnyCluster ? [] : [destination],
      dependsOn: [],
      releases,
      config,
    });
    for (const child of children) await visit(child, id, depth + 1);
  };
  const visit = async (document: Document, family: string, depth: number): Promise<void> => {
    const { object, place } = document;
    if (depth > DEEPEST) {
      findings.problem(place, `is over ${DEEPEST} Applications deep`, 'Import it by itself.');
      return;
    }
    if (object.kind === 'Application') return add(document, { family, wave: waveOf(document) }, depth);
    const template = valueAt(object, 'spec', 'template', 'spec');
    const hasChart = [valueAt(template, 'source'), ...objectsAt(template, 'sources')].some(
      (one) => valueAt(one, 'chart') ?? valueAt(one, 'helm'),
    );
    const generated = await findings.attempt(
      () => applicationsOf(reading, document, clusters),
      hasChart ? { id: object.metadata.name, place } : undefined,
    );
    const byCluster = groupBy(generated ?? [], ({ application }) =>
      nameOfDestination(valueAt(application.object, 'spec', 'destination'), clusters),
    );
    const isOnePerCluster = byCluster.size === generated?.length;
    for (const { application, selector } of generated ?? []) {
      const name = isOnePerCluster || selector ? object.metadata.name : undefined;
      await add(
        application,
        { name, family, wave: waveOf(document) + waveOf(application) / 1000, selector },
        depth,
      );
    }
  };
  for (const document of start.documents.filter(isApplication)) await visit(document, '', 0);
  return { value: { start, apps }, read };
}
