/** Which of the application's hooks were called for which machine, and what they answered. */
export function watchHooks({ world: { policy, clock }, on }) {
  /** By hook and machine: `{spec, calledAt, doneAt, saidNo}`. */
  const calls = new Map();
  const keyOf = (url, id) => `${url} ${id}`;
  on('hookCalled', ({ spec, message }) => {
    const key = keyOf(spec.url, message.node.id);
    if (!calls.has(key)) calls.set(key, { spec, calledAt: clock.now() });
  });
  on('hookAnswered', ({ spec, message }, { kind }) => {
    const call = calls.get(keyOf(spec.url, message.node.id));
    if (kind === 'done') call.doneAt ??= clock.now();
    call.saidNo ||= kind === 'no';
  });
  /** One for each hook of that point; undefined for a hook that was not called. */
  const of = (point, { id }) => (policy.hooks?.[point] ?? []).map(({ url }) => calls.get(keyOf(url, id)));
  return {
    of,
    wereCalled: (point, machine) => of(point, machine).every(Boolean),
    areDone: (point, machine) => of(point, machine).every((call) => call?.doneAt !== undefined),
  };
}
