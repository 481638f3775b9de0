/** The commands that people typed. One is open until it has returned, or until a step has taken it from the queue. */
export function watchCommands({ world, on, emit }) {
  const { clock } = world;
  const commands = [];
  const queued = new Map();
  const add = (order) => {
    const command = { ...order, at: clock.now(), until: Number.POSITIVE_INFINITY };
    commands.push(command);
    return command;
  };

  on('recorded', (_before, { requests }) => {
    for (const { id, kind, force, refresh, nodes } of requests)
      if (!queued.has(id)) queued.set(id, add({ kind, force, refresh, nodes, queued: true }));
    for (const [id, command] of queued) {
      if (requests.some((request) => request.id === id)) continue;
      command.until = clock.now();
      queued.delete(id);
    }
  });

  return {
    typed(order) {
      const command = add(order);
      const returns = () => {
        command.until = clock.now();
      };
      return { returns, exits: (code, verdict) => emit('exited', command, code, verdict) };
    },
    /** The commands of these kinds that were open at that time, or since. */
    since: (time, ...kinds) => commands.filter(({ kind, until }) => until >= time && kinds.includes(kind)),
  };
}
