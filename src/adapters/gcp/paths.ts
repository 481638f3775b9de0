// Google writes one resource as a URL of any API version, or as a path. We keep the path: `projects/P/…`.

export function pathOf(link: string): string {
  return link.replace(/^.*?(?=projects\/)/, '');
}

export function nameOf(link: string): string {
  return link.slice(link.lastIndexOf('/') + 1);
}

/** What follows a collection's name, such as the zone after `zones`. Empty if the path has no such part. */
export function partOf(link: string, collection: string): string {
  return new RegExp(`(?:^|/)(?:${collection})/([^/]+)`).exec(link)?.[1] ?? '';
}

/** `projects/P/zones/Z` of `projects/P/zones/Z/instances/NAME`. */
export function parentOf(link: string): string {
  return pathOf(link).split('/').slice(0, -2).join('/');
}

/** A template may name a network of its own project by the name alone. */
export function networkPath(written: string, project: string): string {
  return written.includes('projects/') ? pathOf(written) : `projects/${project}/global/networks/${nameOf(written)}`;
}

/** Events and operations may give the project's number, which nothing in the config can be compared with. */
export function isSameProject(a: string, b: string): boolean {
  return a === b || /^\d+$/.test(a) || /^\d+$/.test(b);
}

export function isSameResource(a: string, b: string): boolean {
  const within = (link: string): string => pathOf(link).replace(/^projects\/[^/]+\/(zones|locations)?/, '');
  return isSameProject(partOf(a, 'projects'), partOf(b, 'projects')) && within(a) === within(b);
}
