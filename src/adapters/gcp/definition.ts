import * as z from 'zod';
import { asJson, type Json } from '../../rollout/model/json.ts';
import { parseAs } from './failures.ts';
import { type Versions, versionsSchema } from './manager.ts';

/** What a group launches from, as its owner wrote it. */
const definitionSchema = z.object({ versions: versionsSchema.min(1) });

export function versionsIn(definition: Json): Versions {
  return parseAs(definitionSchema, definition, "The group's saved definition").versions;
}

export function definitionOf(versions: Versions): Json {
  return asJson({ versions });
}
