import { defineConfig } from 'vitest/config';

const NEEDS_CLUSTERS = ['test/e2e/**/*.test.ts', 'test/testbed/**/*.e2e.test.ts'];

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: NEEDS_CLUSTERS,
          testTimeout: 60_000,
          // They mostly wait for programs, and the default would leave a small machine with one worker.
          maxWorkers: 3,
          // Loading the same libraries anew for each file would double the time. No test mocks a module.
          isolate: false,
        },
      },
      {
        test: {
          name: 'e2e',
          include: NEEDS_CLUSTERS,
          // Runs only if a file of this project is selected.
          globalSetup: ['test/e2e/harness/build.ts', 'test/testbed/global-setup.ts'],
          testTimeout: 180_000,
          hookTimeout: 120_000,
          maxWorkers: 4,
          // A worker's processes, which have the command loaded, then serve all of its files.
          isolate: false,
          // After the unit tests, which would otherwise compete with the clusters.
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
