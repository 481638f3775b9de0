import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Budget } from '../../src/import/budget.ts';
import { evaluateAttribute } from '../../src/import/terraform/body.ts';
import { FUNCTION_NAMES } from '../../src/import/terraform/functions/index.ts';
import { Loader, sourcesAmong } from '../../src/import/terraform/loader.ts';
import { openRoot } from '../../src/import/terraform/root.ts';
import { parseHcl } from '../../src/import/terraform/syntax.ts';
import { isFields, PartlyKnown, Unknown } from '../../src/import/value.ts';
import { programs } from '../rigs/programs.ts';
import { HIDDEN, randomExpressions, VARIABLES } from './expressions.ts';
import { fixture, folderOf } from './folders.ts';

const tofu = programs('tofu')?.('tofu');

/** Whether all that we state is so. An unknown value states nothing. */
function isTrueTo(ours, theirs) {
  if (ours instanceof PartlyKnown) {
    const { known, otherKeys } = ours;
    if (Array.isArray(known))
      return Array.isArray(theirs) && known.every((one) => theirs.some((other) => isTrueTo(one, other)));
    const isPossible = (key) => key in known || (otherKeys?.includes(key) ?? true);
    return (
      isFields(theirs) &&
      Object.keys(theirs).every(isPossible) &&
      Object.keys(known).every((key) => key in theirs && isTrueTo(known[key], theirs[key]))
    );
  }
  if (ours instanceof Unknown) return true;
  // A declared type that we do not follow may make a number text. To a provider, 3 and "3" are one setting.
  if (typeof ours !== 'object' || ours === null)
    return (
      ours === theirs ||
      (ours !== null && theirs !== null && typeof theirs !== 'object' && String(ours) === String(theirs))
    );
  if (typeof theirs !== 'object' || theirs === null || Array.isArray(ours) !== Array.isArray(theirs)) return false;
  const keys = Object.keys(ours);
  return (
    keys.length === Object.keys(theirs).length && keys.every((key) => key in theirs && isTrueTo(ours[key], theirs[key]))
  );
}

/** Each output of the module (or the local of its name), as we and as OpenTofu have it. Only OpenTofu is given the `hidden` variables. */
async function outputsOf(folder, { hidden = {}, env = {}, varFiles = [] } = {}) {
  const hiddenFile = join(folderOf({ 'hidden.json': hidden }), 'hidden.json');
  const run = (...args) =>
    execFileSync(tofu, args, {
      cwd: folder,
      encoding: 'utf8',
      maxBuffer: 2 ** 28,
      stdio: 'pipe',
      env: { HOME: folder, CHECKPOINT_DISABLE: '1', ...env },
    });
  run('get');
  run('apply', '-auto-approve', '-no-color', ...[hiddenFile, ...varFiles].map((file) => `-var-file=${file}`));
  const theirs = JSON.parse(run('output', '-json'));
  const loader = new Loader(folder, new Budget(folder));
  const beside = readdirSync(folder);
  const { module, scope } = await openRoot(
    await loader.sourceFiles(folder, sourcesAmong(beside)),
    { env, varFiles, beside },
    loader,
  );
  expect([...loader.unread]).toEqual([]);
  return [...module.outputs].map(([name, { value }]) => ({
    name,
    ours: evaluateAttribute(module.locals.get(name) ?? value, scope),
    theirs: theirs[name]?.value ?? null,
  }));
}

const wrongAmong = (outputs) => outputs.filter(({ ours, theirs }) => !isTrueTo(ours, theirs));
const knownAmong = (outputs) => outputs.filter(({ ours }) => !(ours instanceof Unknown));

describe.skipIf(!tofu)(
  'with OpenTofu as the judge',
  () => {
    const seeds = (process.env.IMPORT_SEEDS ?? '1,2').split(',').map(Number);

    it.each(seeds)('each random expression of seed %i has its value, or none', async (seed) => {
      const expressions = randomExpressions(seed, 1000);
      const outputs = expressions.map(
        (one, at) =>
          `locals { e${at} = try([${one}], "fails") }\noutput "e${at}" { value = try(jsondecode(jsonencode(local.e${at})), "is not JSON") }\n`,
      );
      const all = await outputsOf(folderOf({ 'main.tf': VARIABLES + outputs.join('') }), { hidden: HIDDEN });
      expect(wrongAmong(all).map((one) => ({ ...one, name: expressions[Number(one.name.slice(1))] }))).toEqual([]);
      const stated = knownAmong(all).filter(({ theirs }) => theirs !== 'fails');
      expect([stated.length > 400, knownAmong(all).length - stated.length > 80]).toEqual([true, true]);
    });

    it('draws every function that we have', () => {
      const drawn = randomExpressions(1, 1000).concat(randomExpressions(2, 1000)).join();
      expect(FUNCTION_NAMES.filter((name) => !drawn.includes(`${name}(`))).toEqual(['file', 'fileexists']);
    });

    it('knows every output of a root module with modules, overrides and variables from every source', async () => {
      const source = fixture('language');
      const names = readdirSync(source, { recursive: true }).filter((name) => name.includes('.'));
      const folder = folderOf(Object.fromEntries(names.map((name) => [name, readFileSync(join(source, name))])));
      const env = Object.fromEntries(
        ['first', 'second', 'third', 'fourth', 'fifth'].map((name) => [`TF_VAR_${name}`, 'environment']),
      );
      const all = await outputsOf(folder, {
        env: { ...env, TF_VAR_zones: '["b", "a"]' },
        varFiles: [join(folder, 'named.tfvars')],
      });
      expect(all.map(({ name, ours }) => [name, JSON.parse(JSON.stringify(ours))])).toEqual(
        all.map(({ name, theirs }) => [name, theirs]),
      );
      expect(all.length).toBeGreaterThan(10);
    });

    it("agrees on each expression of the pools' fixtures that needs no provider", async () => {
      const all = [];
      for (const name of readdirSync(fixture('')).filter((one) => one.endsWith('.tf'))) {
        const {
          variable = {},
          locals = [],
          resource,
          module,
        } = await parseHcl(readFileSync(fixture(name), 'utf8'), name, new Budget(name));
        const templates = [];
        const needsNoProvider = (text) =>
          /\b(var|local)\./.test(text) && !/\b[a-z_]+\.[a-z]/.test(text.replace(/\b(var|local)(\.\w+)+/g, ''));
        JSON.stringify([resource, module, locals], (_, value) => {
          if (typeof value === 'string' && value.includes('${') && needsNoProvider(value)) templates.push(value);
          return value;
        });
        const folder = folderOf({});
        const variables = Object.entries(variable).map(([key, [{ default: usual }]]) => [key, { default: usual }]);
        const hidden = Object.fromEntries(
          variables.flatMap(([key, block]) => (block.default === undefined ? [[key, 'hidden']] : [])),
        );
        const output = Object.fromEntries(templates.map((value, at) => [`e${at}`, { value }]));
        const parts = Object.entries({ variable: Object.fromEntries(variables), locals, output }).filter(
          ([, part]) => Object.keys(part).length > 0,
        );
        writeFileSync(join(folder, 'main.tf.json'), JSON.stringify(Object.fromEntries(parts)));
        all.push(...(await outputsOf(folder, { hidden })));
      }
      expect([wrongAmong(all), knownAmong(all).length > 20]).toEqual([[], true]);
    });
  },
  120_000,
);
