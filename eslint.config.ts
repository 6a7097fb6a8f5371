import js from '@eslint/js';
import { createTypeScriptImportResolver } from 'eslint-import-resolver-typescript';
import { importX } from 'eslint-plugin-import-x';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

/** The rows of `src/`, top first. A folder imports from its own row or those below. */
const ROWS = [
  ['cli', 'hosts'],
  ['hub', 'agent', 'doctor', 'import'],
  ['report', 'forges', 'notify', 'page'],
  ['stages'],
  ['pass', 'preview'],
  ['observe', 'execute', 'lineage'],
  ['flux'],
  ['helm', 'sources'],
  ['kube', 'charts', 'secrets', 'git'],
  ['http'],
  ['decide', 'plan'],
  ['fleet'],
];
const SOURCE = ['src/**/*.{ts,tsx}', 'functions/**/*.ts', 'infra/**/*.ts', 'scripts/**/*.ts'];
const ONE_WRITER = 'Only the executor writes to a cluster: see docs/architecture.md.';
const PURE = 'This folder is pure: take what it needs as an argument.';
const folders = (rows: string[][]): string[] => rows.flat().map((folder) => `./src/${folder}`);

const upwardImports = ROWS.slice(1).map((row, above) => ({
  target: folders([row]),
  from: folders(ROWS.slice(0, above + 1)),
  message: 'A folder imports from its own row or those below: see docs/architecture.md.',
}));

export default defineConfig(
  { ignores: ['dist', '.cache', 'cdk.out'] },
  js.configs.recommended,
  tseslint.configs.strict,
  { rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] } },
  {
    files: SOURCE,
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'import-x': importX },
    settings: {
      'import-x/extensions': ['.ts', '.tsx'],
      'import-x/ignore': ['node_modules'],
      'import-x/parsers': { '@typescript-eslint/parser': ['.ts', '.tsx'] },
      'import-x/resolver-next': [createTypeScriptImportResolver()],
    },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
      'import-x/no-duplicates': 'error',
      'import-x/order': [
        'error',
        {
          groups: ['builtin', 'external', ['parent', 'sibling']],
          'newlines-between': 'always',
          alphabetize: { order: 'asc' },
        },
      ],
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
      'import-x/no-restricted-paths': [
        'error',
        { zones: [...upwardImports, { target: './src/*.ts', from: folders(ROWS) }] },
      ],
    },
  },
  {
    files: ['src/**/*.ts'],
    ignores: ['src/kube/*.ts', 'src/execute/*.ts', 'src/pass/state/system-namespace.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: '/kube/writer\\.ts$', allowImportNames: ['dryRuns'], message: ONE_WRITER }] },
      ],
      'no-restricted-syntax': [
        'error',
        { selector: 'MemberExpression[property.name="objectAt"]', message: ONE_WRITER },
        {
          selector: 'MemberExpression[property.name="send"][object.property.name="transport"]',
          message: ONE_WRITER,
        },
        { selector: 'MemberExpression[property.name="send"][object.name="transport"]', message: ONE_WRITER },
      ],
    },
  },
  {
    files: [
      'src/fleet/**/*.ts',
      'src/plan/**/*.ts',
      'src/decide/**/*.ts',
      'src/notify/{incidents,decide-notices}.ts',
    ],
    rules: {
      'no-restricted-globals': [
        'error',
        'process',
        'fetch',
        'setTimeout',
        'setInterval',
        'performance',
        'console',
      ],
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now', message: PURE },
        { object: 'Math', property: 'random', message: PURE },
      ],
      'no-restricted-syntax': [
        'error',
        { selector: 'NewExpression[callee.name="Date"][arguments.length=0]', message: PURE },
      ],
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: '^(node:(?!path$|crypto$|zlib$)|execa$)|/(async|log)\\.ts$', message: PURE }] },
      ],
    },
  },
  { files: ['test/**/*.ts'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
);
