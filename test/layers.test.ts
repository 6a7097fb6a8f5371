import { ESLint } from 'eslint';
import tseslint from 'typescript-eslint';
import { expect, it } from 'vitest';

// The rules in question need no types, which would take a minute to load.
const eslint = new ESLint({
  overrideConfig: tseslint.configs.disableTypeChecked as any,
  ruleFilter: ({ ruleId }) => ruleId.includes('no-restricted'),
});

const WRITER = "import { KubeWriter } from '../kube/writer.ts';";

it.each([
  ['decide', "import fs from 'node:fs';", true],
  ['decide', "import { KubeClient } from '../kube/client.ts';", true],
  ['decide', "import { sleep } from '../async.ts';", true],
  ['decide', 'Date.now();', true],
  ['decide', 'new Date();', true],
  ['decide', 'new Date(0);', false],
  ['plan', "fetch('x');", true],
  ['observe', WRITER, true],
  ['pass', WRITER, true],
  ['flux', "kube.transport.send({ method: 'DELETE' });", true],
  ['helm', "kube.objectAt({ method: 'PUT' });", true],
  ['observe', "import { dryRuns } from '../kube/writer.ts';", false],
  ['execute', WRITER, false],
])('in src/%s, the linter meets %s, and refuses it: %s', async (folder, code, isRefused) => {
  const [{ messages }] = await eslint.lintText(code, { filePath: `src/${folder}/sample.ts` });
  expect(messages.map(({ ruleId }) => ruleId?.includes('no-restricted'))).toEqual(isRefused ? [true] : []);
});
