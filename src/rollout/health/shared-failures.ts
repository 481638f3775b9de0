import type { Rollout } from '../state/rollout.ts';
import type { NodeReading } from './reading.ts';

// Rule 5: a failure that the old nodes share is not the revision's doing.

/** Where some run last known good, those alone count. What an abort has left of another revision may fail by itself. */
function mostlyFail(controls: readonly NodeReading[], { from }: Rollout): boolean {
  const good = controls.filter(({ node }) => node.revision === from?.id);
  const nodes = good.length > 0 ? good : controls;
  return nodes.filter(({ reading }) => reading.kind === 'fail').length * 2 > nodes.length;
}

/** An outage begins when old nodes fail and no node passes. It ends with the first node whose port and Node pass, whatever its pods do. */
export function isOutage({ health }: Rollout, byPorts: readonly NodeReading[]): boolean {
  const oldFail = byPorts.some(({ onTrial, reading }) => !onTrial && reading.kind === 'fail');
  return (oldFail || health.outage === true) && byPorts.every(({ reading }) => reading.kind !== 'pass');
}

/**
 * Says why a new node's failure in a zone is not its own: the old nodes fail too, or that whole zone does. `byPorts` are
 * the same nodes, read by their port and Node alone.
 */
export function sharedFailures(
  nodes: readonly NodeReading[],
  byPorts: readonly NodeReading[],
  rollout: Rollout,
): (zone: string) => string | undefined {
  const { forced, health } = rollout;
  const booted = nodes.filter(({ node, before }) => node.state === 'running' && before?.wasHealthy !== false);
  const controls = forced ? [] : booted.filter(({ onTrial, reading }) => !onTrial && reading.kind !== 'unknown');
  // The last old node may go in the middle of an outage. That does not make the outage the revision's doing.
  const outageGoesOn = !forced && health.outage && controls.length === 0 && isOutage(rollout, byPorts);

  const sharedIn = (zone: string): string | undefined => {
    if (outageGoesOn) return 'no node has passed since the old ones failed alike';
    if (mostlyFail(controls, rollout)) return 'the old nodes fail alike';
    const near = controls.filter(({ node }) => node.zone === zone);
    if (mostlyFail(near, rollout)) return `the old nodes in ${zone} fail alike`;
    const here = booted.filter(({ node }) => node.zone === zone);
    const elsewhere = booted.filter(({ node, role }) => node.zone !== zone && role === 'new');
    // A node that has come up there, and has yet to finish its boot, shows that the zone is not why the others are silent.
    const ports = byPorts.filter(({ node }) => node.zone === zone);
    const passing = ports.filter(({ reading }) => reading.kind === 'pass');
    const isUp = passing.length > 0 && passing.every(({ before }) => before?.wasHealthy === false);
    const isDown = here.length > 1 && !isUp && here.every(({ reading }) => reading.kind === 'fail');
    const isAlone = elsewhere.length > 0 && elsewhere.every(({ reading }) => reading.kind !== 'fail');
    return isDown && isAlone ? `every node in ${zone} fails, and no new node elsewhere` : undefined;
  };
  const known = new Map<string, string | undefined>();
  return (zone) => {
    if (!known.has(zone)) known.set(zone, sharedIn(zone));
    return known.get(zone);
  };
}
