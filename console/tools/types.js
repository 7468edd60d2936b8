// Writes src/api/schema.ts from the snapshot of the OpenAPI document, which a Rust test holds to the server's.

import { readFile, writeFile } from 'node:fs/promises';
import openapi, { astToString } from 'openapi-typescript';
import ts from 'typescript';

const document = JSON.parse(await readFile(new URL('../../tests/it/snapshots/openapi.json', import.meta.url), 'utf8'));

/** Each `[name, schema]` of a property, at any depth. */
function properties(node) {
  if (node === null || typeof node !== 'object') return [];
  return [...Object.entries(node.properties ?? {}), ...Object.values(node).flatMap(properties)];
}

const isUsersJson = (schema) => (schema.oneOf ?? [schema]).some((choice) => choice.$ref?.endsWith('/AnyJson'));
const all = properties(document.components.schemas);
const kept = new Set(all.filter(([, schema]) => isUsersJson(schema)).map(([name]) => name));
const clash = all.find(([name, schema]) => kept.has(name) && !isUsersJson(schema));
if (clash) throw new Error(`"${clash[0]}" is AnyJson in one schema and not in another; the console tells them by name`);

const types = await openapi(document, {
  defaultNonNullable: false,
  transform: (_, { path }) => (path?.endsWith('/AnyJson') ? ts.factory.createTypeReferenceNode('RawJson') : undefined),
});
await writeFile(
  new URL('../src/api/schema.ts', import.meta.url),
  `import type { RawJson } from './json';\n\nexport const RAW_FIELDS = ${JSON.stringify([...kept].sort())};\n\n${astToString(types)}`,
);
