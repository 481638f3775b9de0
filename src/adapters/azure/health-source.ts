import type { HealthPolicy } from '../../rollout/model/policy.ts';
import { extensionsOf, fieldsOf, isHealthExtension } from './model.ts';
import type { Fields } from './set-resource.ts';

// What Azure itself judges a VM by: the Application Health extension or a balancer's probe, and never both.

export function hasBalancerProbe(profile: Fields | undefined): boolean {
  return fieldsOf(fieldsOf(profile?.networkProfile).healthProbe).id !== undefined;
}

/** Such as `http:10256/healthz`. */
export function extensionTarget(profile: Fields | undefined): string | undefined {
  const extension = extensionsOf(profile).find(isHealthExtension);
  if (!extension) return undefined;
  const { protocol, port, requestPath = '' } = fieldsOf(fieldsOf(extension.properties).settings);
  return `${String(protocol).toLowerCase()}:${port}${String(requestPath).replace(/^\/?/, '/')}`;
}

export const policyTarget = ({ port, path }: HealthPolicy): string => `http:${port}${path}`;

/** The profile's extensions, with the health extension asking what the policy asks. */
export function extensionsWatching(profile: Fields, { port, path }: HealthPolicy): Fields[] {
  const extensions = extensionsOf(profile);
  const windows = fieldsOf(profile.osProfile).windowsConfiguration !== undefined;
  const added = {
    name: 'noderoll-health',
    properties: {
      publisher: 'Microsoft.ManagedServices',
      type: windows ? 'ApplicationHealthWindows' : 'ApplicationHealthLinux',
      // Version 2 wants a verdict in the body, which kube-proxy does not give.
      typeHandlerVersion: '1.0',
      autoUpgradeMinorVersion: true,
    },
  };
  return (extensions.some(isHealthExtension) ? extensions : [...extensions, added]).map((extension) => {
    if (!isHealthExtension(extension)) return extension;
    const properties = fieldsOf(extension.properties);
    const settings = { ...fieldsOf(properties.settings), protocol: 'http', port, requestPath: path };
    return { ...extension, properties: { ...properties, settings } };
  });
}
