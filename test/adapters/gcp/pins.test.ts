import { describe } from 'vitest';
import { pinContract } from '../../contracts/pins.ts';
import { engineOn, virtualGcp } from '../../rigs/gcp/engine.ts';
import { ROLES } from '../../rigs/gcp/roles.ts';

const POLICY = { debounce: '0s', maxUnhealthyUpgraded: 0, health: { interval: '2s', bootTimeout: '20s' } };

const templateOf = ({ fields }) => fields.versions[0].instanceTemplate.replace(/.*?(?=projects\/)/, '');

describe.each([
  ["a template's URL", false],
  ['an image family', true],
])('a group that names %s:', (_name, floats) => {
  pinContract(async () => {
    const gcp = await virtualGcp({ bootMs: 6000 });
    gcp.grant('step', ROLES.step);
    const group = gcp.addGroup({ name: 'web', size: 1, floats });
    const engine = await engineOn(gcp, { gcp: group.address, ...POLICY }, { who: 'step', adopt: false });
    let owners = templateOf(group);
    return {
      fixed: !floats,
      site: () => engine.open().site,
      publish(isBad) {
        group.publish(isBad ? 'answers-503' : undefined);
        if (!floats) owners = templateOf(group);
      },
      reapply: () => group.setTemplate(owners),
      revert() {
        if (floats) gcp.compute.images.get('projects/acme/global/images/web-v2').deprecated = { state: 'DEPRECATED' };
        else {
          owners = gcp.compute.addTemplate('web-reverted', 'projects/acme/global/images/web-v1', { scope: 'global' });
          group.setTemplate(owners);
        }
      },
    };
  });
});
