// Turns the source into the files that the server embeds.

import { readdir, readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** The server writes this module, from its own list of a job's columns. */
const columns = {
  name: 'columns',
  setup: (plugin) =>
    plugin.onResolve({ filter: /^tickline:columns$/ }, () => ({ path: './columns.js', external: true })),
};

/** The licences of the libraries that are in the bundle, which ask to be passed on with it. */
async function licences(inputs) {
  const folders = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
  const notices = [...folders].sort().map(async (folder) => {
    const { name, license } = JSON.parse(await readFile(join(ROOT, folder, 'package.json'), 'utf8'));
    const files = (await readdir(join(ROOT, folder))).filter((file) => /^(licen[cs]e|notice)/i.test(file)).sort();
    const texts = await Promise.all(files.map((file) => readFile(join(ROOT, folder, file), 'utf8')));
    return [`== ${name} (${license}) ==`, ...texts].join('\n\n');
  });
  return Buffer.from((await Promise.all(notices)).join('\n\n'));
}

/** @returns {Promise<Map<string, Uint8Array>>} each file's bytes, by name */
export async function bundle() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: { app: 'src/main.tsx', style: 'src/style/index.css' },
    outdir: 'out',
    write: false,
    metafile: true,
    bundle: true,
    splitting: true,
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
    minify: true,
    charset: 'utf8',
    legalComments: 'none',
    chunkNames: 'part-[hash]',
    plugins: [columns],
  });
  const files = new Map(outputFiles.map(({ path, contents }) => [basename(path), contents]));
  for (const name of await readdir(join(ROOT, 'public'))) files.set(name, await readFile(join(ROOT, 'public', name)));
  return files.set('licenses.txt', await licences(Object.keys(metafile.inputs)));
}
