// Writes the bundle to admin/console. With --check it only compares, and fails if they differ.

import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { bundle } from './bundle.js';

const EMBEDDED = new URL('../../admin/console/', import.meta.url);
const files = await bundle();

if (process.argv.includes('--check')) {
  const stored = await readdir(EMBEDDED);
  const differing = [];
  for (const name of new Set([...stored, ...files.keys()])) {
    const isInBoth = stored.includes(name) && files.has(name);
    if (!isInBoth || !(await readFile(new URL(name, EMBEDDED))).equals(files.get(name))) differing.push(name);
  }
  if (differing.length > 0) {
    console.error(`admin/console does not match the source (${differing.join(', ')}). Run \`make console\`.`);
    process.exitCode = 1;
  }
} else {
  await rm(EMBEDDED, { recursive: true, force: true });
  await mkdir(EMBEDDED);
  for (const [name, bytes] of files) await writeFile(new URL(name, EMBEDDED), bytes);
}
