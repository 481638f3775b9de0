const SECOND = 1000;

/** In some storms a person types `skip`, `force`, `start --node` or `quarantine --lift`, whether or not that makes sense just then. */
export function steerByNode({ world, weather, terminal }, random) {
  const { clock, group, cluster } = world;
  const someNode = () => {
    const cordoned = group.live().filter(({ id }) => cluster?.nodes.get(id)?.marks.includes('cordon'));
    return (random.chance(0.7) && random.oneOf(cordoned)?.id) || (random.oneOf(group.live())?.id ?? 'nobody');
  };
  const orders = {
    skip: () => ({ kind: 'skip', nodes: [someNode()] }),
    force: () => ({ kind: 'force', nodes: [someNode()] }),
    'start --node': () => ({ kind: 'start', nodes: [someNode(), someNode()].slice(random.int(0, 1)) }),
    'quarantine --lift': () => ({ kind: 'lift', image: (random.oneOf(group.versions.slice(1)) ?? group.image()).name }),
  };
  for (let count = random.pick([0, 0, 0, 0, 1, 1, 2, 3]); count > 0; count -= 1) {
    const name = random.pick(Object.keys(orders));
    void clock.sleep(random.int(1, 89) * SECOND).then(() => {
      world.catchUp();
      const order = orders[name]();
      weather.note('mishap', `a person types ${name} ${order.nodes ?? order.image}`, name);
      terminal.typeAndLeave(order);
    });
  }
}
