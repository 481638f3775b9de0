import { describeImage } from './scenario.ts';

/** The pool's owner. Their code names `latest`, or else each new version by its number. */
export function terraformOf({ group, roller }, random, referee) {
  const floats = roller !== undefined || random.chance(0.75);
  if (!floats) group.definition = 1;
  const pointer = () => (floats ? 'latest' : group.versions.length);

  /** Points the pool where the code says, over any pin. */
  function apply() {
    group.definition = pointer();
    referee.ownerRepoints();
  }

  function publish(image) {
    group.publish(image);
    if (!floats) apply();
    return describeImage(image);
  }

  return {
    pointer,
    apply,
    publish,
    /** A new version with the content of the last but one. */
    revert() {
      const earlier = group.versions.at(-2);
      return earlier && `a revert: ${publish(earlier)} again`;
    },
  };
}
