import { Failure } from '../../src/ports/failure.ts';

const never = () => new Promise(() => undefined);
/** Many times what the largest pool needs at one instant. */
const MOST_CALLS = 3000;
export const KILLED = Symbol('killed');

/**
 * One process of the product: a site whose calls can be slow, throttled, denied or unanswered, and which can die before or
 * after any of them. A dead process makes no further call, and runs no `catch` or `finally`.
 */
export function spawn(world, weather, random, more = {}) {
  const { clock } = world;
  const skewMs = weather.skew ? random.int(-1500, 1500) : 0;
  let dead = false;
  let [calledAt, callsAtOnce] = [0, 0];
  let announce;
  const killed = new Promise((resolve) => {
    announce = () => resolve(KILLED);
  });
  const strikes = (fault) => weather[fault] > 0 && clock.now() < weather.until && random.chance(weather[fault]);
  const die = (when, call) => {
    dead = true;
    weather.note('crash', `${when} ${call.port}.${call.verb}`);
    announce();
    return never();
  };

  async function gateway(call, perform) {
    if (calledAt !== clock.now()) [calledAt, callsAtOnce] = [clock.now(), 0];
    callsAtOnce += 1;
    if (callsAtOnce > MOST_CALLS) throw new Error('the engine spins without letting time pass');
    if (!dead && strikes('slow')) await clock.sleep(random.int(1, 1500));
    if (dead) return never();
    const outage = weather.outages.get(call.port);
    if (outage?.until > clock.now()) {
      if (outage.silentMs) await clock.sleep(outage.silentMs);
      throw new Failure(outage.kind, `${call.port}.${call.verb} failed: ${outage.kind}.`);
    }
    if (strikes('throttle')) throw new Failure('throttled', `${call.port}.${call.verb} was throttled.`);
    const refusal = call.writes && weather.brokenWrites.get(call.verb);
    if (refusal) throw new Failure(refusal, `${call.port}.${call.verb} failed: ${refusal}.`);
    if (call.writes && strikes('crash')) return die('before', call);
    if (strikes('silence')) {
      const fate = call.writes ? random.pick(['lost', 'applied', 'late']) : 'lost';
      if (fate === 'applied')
        await Promise.resolve()
          .then(perform)
          .catch(() => undefined);
      if (fate === 'late')
        clock
          .sleep(random.int(1, 1400))
          .then(perform)
          .catch(() => undefined);
      if (call.writes) weather.note('silence', `${call.port}.${call.verb} ${fate}`);
      throw new Failure('unanswered', `${call.port}.${call.verb} timed out.`);
    }
    const result = await perform();
    if (call.writes && strikes('crash')) return die('after', call);
    return dead ? never() : result;
  }

  const ownClock = { now: () => clock.now() + skewMs, sleep: (ms) => clock.sleep(ms), timeout: () => clock.timeout() };
  const log = (line) => void world.lines.push({ ...line, at: clock.now() });
  const site = world.site({ clock: ownClock, log, ...more }, gateway);
  return {
    /** Gives what `work` gives, `KILLED`, or the Failure that it threw. Anything else is a bug, and is thrown. */
    run: (work) =>
      Promise.race([
        killed,
        work(site).catch((error) => {
          if (error instanceof Failure && (error.kind !== 'corrupt' || weather.recordWasLost)) return error;
          throw error;
        }),
      ]),
  };
}

/** Reads of the pool may show it as it was before any change of the last `lagMs`. */
export function serveStaleReads(world, weather, random) {
  let past = [];
  const remember = () => {
    past = [
      ...past.filter(({ at }) => world.clock.now() - at < world.traits.lagMs),
      { at: world.clock.now(), view: world.view() },
    ];
  };
  world.observers.push((call) => void (call.port === 'pool' && remember()));
  world.read = () => {
    const stale = past.filter(({ at }) => world.clock.now() - at < world.traits.lagMs);
    return stale.length > 0 && world.clock.now() < weather.until && random.chance(0.6)
      ? random.oneOf(stale).view
      : world.view();
  };
  return remember;
}
