import { Fragment, type VNode } from 'preact';
import { to, useAddress } from '../../lib/address';
import { Heading } from '../../ui/layout';
import { Changes } from './history/changes';
import { RequestDialog, Requests } from './history/requests';
import { t } from './history/words';

export default function Audit(): VNode {
  const { tab, line, request } = useAddress().query;
  const showsRequests = tab === 'requests';
  return (
    <Fragment>
      <Heading title={t('Audit')} />
      <nav class="audit-tabs" aria-label={t('Audit')}>
        <a href={to(['audit'], { line })} aria-current={!showsRequests && 'page'}>
          {t('Changes')}
        </a>
        <a href={to(['audit'], { tab: 'requests', line })} aria-current={showsRequests && 'page'}>
          {t('Requests')}
        </a>
      </nav>
      {showsRequests ? <Requests /> : <Changes />}
      {request && /^\d{1,15}$/.test(request) && <RequestDialog id={Number(request)} />}
    </Fragment>
  );
}
