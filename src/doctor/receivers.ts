import { receiversOf, type NotificationRule } from '../fleet/notifications.ts';
import { addressOf } from '../notify/send.ts';
import type { NamedSecrets } from '../secrets/named-secrets.ts';
import { failedOr, ok, type Check } from './check.ts';

export function checkReceivers(rules: readonly NotificationRule[], secrets: NamedSecrets): Promise<Check[]> {
  const checks = receiversOf(rules).map(async (receiver): Promise<Check> => {
    const found = await addressOf(receiver, secrets).then(
      () => ok('its secret holds an address. Nothing was sent to it'),
      failedOr('Check the secret.'),
    );
    return { type: 'notification', subject: receiver.name, ...found };
  });
  return Promise.all(checks);
}
