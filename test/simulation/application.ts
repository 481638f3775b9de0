const SECOND = 1000;
const POINTS = ['afterHealthy', 'beforeDrain', 'afterRemove'];

/** Adds a smoke test and hooks to some policies. */
export function drawApplication({ policy, cluster, roller }, random) {
  const names = [];
  if (cluster && random.chance(0.2)) {
    policy.health.smokeTest = { image: 'smoke', namespace: 'noderoll', timeoutMs: 15 * SECOND };
    names.push('a smoke test');
  }
  const points = random.chance(0.25) ? POINTS.slice(0, roller ? 1 : 3).filter(() => random.chance(0.7)) : [];
  for (const point of points) {
    const hooks = Array.from({ length: random.pick([1, 1, 2]) }, (_, index) => ({
      kind: 'webhook',
      url: `http://ops/${point}/${index}`,
      timeoutMs: 40 * SECOND,
    }));
    policy.hooks = { ...policy.hooks, [point]: hooks };
    names.push(`${point} hooks`);
  }
  return names;
}

/** In some storms the smoke test fails everywhere, or the hooks misbehave, until a person mends it. */
export function troubleApplication({ policy, cluster, clock }, weather, random) {
  const later = (happen) => void clock.sleep(random.int(1, 60) * SECOND).then(happen);
  if (policy.health.smokeTest && random.chance(0.25)) {
    later(() => {
      cluster.smokeTestIsBroken = true;
      weather.note('mishap', 'the smoke test fails everywhere', 'broken smoke test');
    });
  }
  if (policy.hooks && random.chance(0.4)) {
    later(() => {
      weather.hookTrouble = random.pick(['say no', 'are never done', 'hang']);
      weather.note('mishap', `the hooks ${weather.hookTrouble}`, 'broken hooks');
    });
  }
}

/** The application's side of its hooks. Each takes up to 12 s from its first call. */
export function hooksOn({ clock }, weather, random, referee) {
  const doneAt = new Map();
  return async (call) => {
    const { id } = call.message;
    referee.hookIsCalled(call);
    if (!doneAt.has(id)) doneAt.set(id, clock.now() + random.pick([0, 0, random.int(1, 12)]) * SECOND);
    const trouble = weather.hookTrouble;
    await clock.sleep(trouble === 'hang' ? 10 * SECOND : random.int(1, 900));
    const isDone = !trouble && clock.now() >= doneAt.get(id);
    const answer = { kind: isDone ? 'done' : trouble === 'say no' ? 'no' : 'not-yet', words: '' };
    referee.hookAnswers(call, answer);
    return answer;
  };
}
