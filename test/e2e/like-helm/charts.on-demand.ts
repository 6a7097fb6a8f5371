import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { one, two } from '../../testbed/shared-clusters.ts';
import * as k from '../harness/objects.ts';
import { compareWithHelm } from './side-by-side.ts';

const folder = process.env.FERMATA_TEST_CHARTS;
if (!folder)
  throw new Error('Set FERMATA_TEST_CHARTS to a folder of unpacked charts, each with its dependencies.');

test.each(readdirSync(folder))(
  '%s is installed, upgraded, rolled back and uninstalled as by Helm',
  async (name) => {
    const root = join(folder, name);
    const paths = readdirSync(root, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name));
    const files = Object.fromEntries(paths.map((path) => [relative(root, path), readFileSync(path)]));
    // The next chart may bring the same CRDs.
    onTestFinished(
      async () =>
        void (await Promise.all([one, two].map((cluster) => cluster.kubectl(['delete', 'crd', '--all'])))),
    );

    const { objects } = await compareWithHelm({
      wait: false,
      chartAt: (step) => ({
        ...files,
        'templates/zz-step.yaml': JSON.stringify(k.configMap(`zz-step-${step}`)),
      }),
    });

    expect(objects.size).toBeGreaterThan(2);
  },
);
