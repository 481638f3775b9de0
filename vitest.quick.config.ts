import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { mergeConfig } from 'vitest/config';
import all from './vitest.config.ts';

const root = dirname(fileURLToPath(import.meta.url));

/** Gives the tests the compiled product for Node to load, as Vitest's module wrappers slow every call between files. */
const compiled = {
  name: 'compiled',
  enforce: 'pre',
  resolveId(name, importer) {
    const path = importer && name.startsWith('.') ? relative(root, resolve(dirname(importer), name)) : '';
    return /^(src|functions|workflows)\/.*\.ts$/.test(path) ? join(root, 'dist', path.replace(/ts$/, 'js')) : undefined;
  },
};

export default mergeConfig(all, {
  plugins: [compiled],
  test: {
    env: { TEST_WITHOUT_SERVERS: 'true' },
    // A worker loads the clouds' SDKs once, and keeps the engine's optimised code from file to file.
    isolate: false,
    maxWorkers: 3,
    // The workers fill the cores already, so the collector's own threads would only wait for one.
    execArgv: ['--single-threaded-gc'],
  },
});
