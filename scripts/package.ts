import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundleInto, root } from './bundling.ts';

// The CLI and the library as they are installed. The clouds' SDKs are 270 MB, of which we use a few calls, so those are
// bundled. What stays in `dependencies` is a WebAssembly file, or is named by the library's types.

const { dependencies }: { dependencies: Record<string, string> } = JSON.parse(
  readFileSync(join(root, 'package.json'), 'utf8'),
);
const folder = join(root, 'dist/package');
await bundleInto(folder, {
  entryPoints: { cli: 'src/cli/main.ts', index: 'src/index.ts' },
  external: Object.keys(dependencies).filter((name) => name !== 'zod'),
  // Names stay, so that a stack trace can be read.
  minifyWhitespace: true,
  minifySyntax: true,
});
chmodSync(join(folder, 'cli.js'), 0o755);
