import { attempt, question } from './node-pool.ts';

/**
 * What the core needs of a provider that replaces only the nodes released to it. The pool has three nodes or more of one
 * revision, each with pods, and is left so. `other` is a second revision, and `settle()` gives the provider time to act.
 */
export async function holdsAndReleases({ pool, other, settle, expect }) {
  const original = await pool.observe(question());
  const observe = () => pool.observe(question([original.target, other]));
  const idsOn = ({ nodes }, { id }) => nodes.filter(({ revision }) => revision === id).map((node) => node.id);

  /** Calls `write` until the view is as wanted. */
  async function bring(what, isDone, write = () => undefined) {
    for (let round = 0; round < 100; round += 1) {
      await settle();
      const view = await observe().catch((error) => expect(error.kind, error.message).toBe('conflict'));
      if (view && isDone(view)) return view;
      if (view) await write(view);
    }
    throw new Error(`Gave up waiting for ${what}. Look at the pool by hand.`);
  }
  const shut = () =>
    bring(
      'the pool to be shut',
      ({ upgrade }) => upgrade.releases.atRest,
      () => pool.shut(attempt()),
    );

  const wasHeld = (await pool.differences()).length === 0;
  const [canary, ...rest] = original.nodes;
  await pool.configure(attempt());
  try {
    await pool.pin(other, attempt());
    await bring('the pin to show', ({ target }) => target.id === other.id);
    for (let round = 0; round < 3; round += 1) await settle();
    expect(idsOn(await observe(), original.target)).toEqual(original.nodes.map(({ id }) => id));

    const isGone = ({ nodes }) => !nodes.some(({ id }) => id === canary.id);
    await bring('the canary to go', isGone, () => pool.release([canary], attempt()));
    for (let round = 0; round < 3; round += 1) await settle();
    expect(idsOn(await observe(), original.target)).toEqual(rest.map(({ id }) => id));
  } finally {
    await shut();
    await pool.point(original.definition, attempt());
    await bring(
      'the pool to be back',
      (view) => view.target.id === original.target.id && idsOn(view, other).length === 0,
      ({ nodes }) =>
        pool.release(
          nodes.filter(({ revision }) => revision === other.id),
          attempt(),
        ),
    );
    await shut();
    if (!wasHeld) await pool.letGo(attempt());
  }
  expect((await observe()).definition).toEqual(original.definition);
}
