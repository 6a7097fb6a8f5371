import { defineConfig } from 'vitest/config';

/** Tests that need more than a checkout: git history, or charts from elsewhere. See CONTRIBUTING.md. */
export default defineConfig({
  test: {
    include: ['test/**/*.on-demand.ts'],
    globalSetup: ['test/e2e/harness/build.ts', 'test/testbed/global-setup.ts'],
    testTimeout: 600_000,
    hookTimeout: 120_000,
  },
});
