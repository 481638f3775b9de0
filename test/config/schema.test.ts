import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { clouds } from '../../src/config/clouds.ts';
import { jsonSchemaOf } from '../../src/config/schema.ts';

it('is committed for editors (refresh it with: npx vitest run test/config/schema.test.ts -u)', async () => {
  await expect(`${JSON.stringify(jsonSchemaOf(clouds), null, 2)}\n`).toMatchFileSnapshot('../../noderoll.schema.json');
});

function keysOf(shape, prefix = '') {
  return Object.entries((shape.items ?? shape).properties ?? {}).flatMap(([key, inner]) => {
    const below = keysOf(inner, `${prefix}${key}.`);
    return below.length > 0 ? below : [prefix + key];
  });
}

it('has the keys that docs/config.md lists, apart from the clouds’ own', () => {
  const { defaults, ...file } = jsonSchemaOf([]).properties;
  const keys = [...keysOf({ properties: file }), ...keysOf(defaults), ...keysOf(file.pools.additionalProperties)];
  const page = readFileSync(new URL('../../docs/config.md', import.meta.url), 'utf8');
  const listed = [...page.matchAll(/^\| (`.*?) \|/gm)].flatMap(([, cell]) => cell.replaceAll('`', '').split(', '));
  expect(new Set(listed)).toEqual(new Set(keys.map((key) => key.replace(/^hooks\.\w+/, 'hooks.POINT'))));
});
