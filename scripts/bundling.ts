import type { BuildOptions, Plugin } from 'esbuild';

import { pageAssets } from '../src/page/assets.ts';

/** undici's index also loads its mocks, caches, `fetch` and WebSocket, which would slow every start by 30 ms. */
const undiciWithoutExtras: Plugin = {
  name: 'undici-without-extras',
  setup(build) {
    build.onLoad({ filter: /node_modules\/undici\/index\.js$/ }, () => ({
      contents: `
        import api from './lib/api/index.js';
        import Dispatcher from './lib/dispatcher/dispatcher.js';
        Object.assign(Dispatcher.prototype, api);
        export { default as buildConnector } from './lib/core/connect.js';
        export { default as Agent } from './lib/dispatcher/agent.js';
        export { default as Pool } from './lib/dispatcher/pool.js';
        export { default as ProxyAgent } from './lib/dispatcher/proxy-agent.js';`,
    }));
  },
};

const compiledPage: Plugin = {
  name: 'compiled-page',
  setup(build) {
    build.onLoad({ filter: /src\/page\/assets\.ts$/ }, () => ({
      contents: `export const pageAssets = () => (${JSON.stringify(pageAssets())});`,
    }));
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
  plugins: [undiciWithoutExtras, compiledPage],
  // ssh2's optional native parts. It works without them.
  external: ['cpu-features', '*.node'],
  logLevel: 'warning',
  mainFields: ['module', 'main'],
  // A dependency asks for Node's own, which prints a warning from Node 21 on.
  alias: { punycode: 'punycode/punycode.js' },
  // CommonJS dependencies call `require`, which an ES module lacks.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
};
