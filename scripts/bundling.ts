import type { BuildOptions, Plugin } from 'esbuild';

/** undici's index also loads its mocks, caches, `fetch` and WebSocket: 400 KB that would slow every start. */
const dropUnusedUndici: Plugin = {
  name: 'drop-unused-undici',
  setup(build) {
    build.onResolve({ filter: /\/(web|mock|cache|interceptor)\// }, ({ path, importer }) =>
      importer.includes('/node_modules/undici/') ? { path, namespace: 'unused' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

/** How every program is bundled. */
export const BUNDLING: BuildOptions = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  minifyWhitespace: true,
  minifySyntax: true,
  plugins: [dropUnusedUndici],
  logLevel: 'warning',
  mainFields: ['module', 'main'],
  // A dependency asks for Node's own, which prints a warning from Node 21 on.
  alias: { punycode: 'punycode/punycode.js' },
  // CommonJS dependencies call `require`, which an ES module lacks.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
};
