// Bundles the frontend into build/plugin. With --tests, bundles the tests too.
import { copyFile } from 'node:fs/promises';
import { argv } from 'node:process';
import { build } from 'esbuild';

// Grafana loads an AMD module and hands it its own copies of these.
const provided = ['react', '@grafana/data', '@grafana/runtime', '@grafana/ui'];
const names = JSON.stringify(provided);

await build({
  entryPoints: ['src/module.ts'],
  outfile: 'build/plugin/module.js',
  bundle: true,
  format: 'cjs',
  external: provided,
  banner: {
    js: `define(${names}, function (...provided) {
const module = {}, require = (name) => provided[${names}.indexOf(name)];`,
  },
  footer: { js: 'return module.exports;\n});' },
});
for (const file of ['plugin.json', 'logo.svg']) {
  await copyFile(`src/${file}`, `build/plugin/${file}`);
}

if (argv.includes('--tests')) {
  await build({
    entryPoints: ['src/plugin.test.tsx'],
    outfile: 'build/plugin.test.cjs',
    bundle: true,
    platform: 'node',
    packages: 'external',
    // Grafana's packages import style sheets, which Node cannot load.
    banner: { js: "require.extensions['.css'] = () => {};" },
  });
}
