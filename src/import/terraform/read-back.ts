import { type Fields, isFields, lazyFields, PartlyKnown, Unknown, type Value } from '../value.ts';

// A provider may rewrite what it is given (a network's name becomes a link), and computes what it is not given. So a
// reference to a resource's attribute is unknown, except for these, which read back as they were written.

const KEPT_TEXT = /^(name|(cluster|resource_group|node_group|alarm)_name|project|project_id|location|region|zone)$/;
const KEPT_WHOLE = /^(triggers|keepers|input)$/;
const NAMED_BY_ID = /^(data\.)?aws_(eks_cluster|autoscaling_group|cloudwatch_metric_alarm)\./;

function readBack(address: string, key: string, value: Value, owner: Fields): Value {
  const what = `${address}.${key}`;
  if (value instanceof Unknown) return value instanceof PartlyKnown ? new Unknown(value.what) : value;
  if (typeof value === 'number' || typeof value === 'boolean') return value;
  if (KEPT_WHOLE.test(key) && isFields(value)) return value;
  if (typeof value !== 'string' || value === '' || !KEPT_TEXT.test(key)) return new Unknown(what, { owner });
  // azurerm gives "West Europe" back as westeurope, and Google shortens a link to its last part.
  if (key === 'location' && address.includes('azurerm_')) return value.toLowerCase().replaceAll(' ', '');
  return value.includes('/') ? new Unknown(what, { owner }) : value;
}

/** A resource as other expressions see it. An attribute that is unknown leads back to the resource's `values`. */
export function referenceToResource(address: string, values: Fields): Value {
  const keys = Object.keys(values);
  const name = keys.find((key) => key === 'name' || key === 'alarm_name');
  const aliases = name && NAMED_BY_ID.test(address) ? ['id'] : [];
  const attributes = lazyFields(new Set([...keys, ...aliases, 'id', 'name', 'self_link']), (key) => {
    const source = name && aliases.includes(key) ? name : key;
    return readBack(address, source, values[source] ?? null, values);
  });
  return new PartlyKnown(address, attributes);
}
