import { Fragment, type VNode } from 'preact';
import { At, Badge, useNow } from '../../../ui/values';
import { t } from './words';

export function Expiry({ time }: { time: string | null | undefined }): VNode {
  const now = useNow();
  if (!time) return <span class="muted">{t('Never')}</span>;
  return (
    <Fragment>
      <At time={time} />{' '}
      {Date.parse(time) <= now && (
        <Badge state="expired" tone="bad">
          {t('expired')}
        </Badge>
      )}
    </Fragment>
  );
}
