import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { useAddress } from '../../lib/address';
import { LineFilter } from '../../ui/filters';
import { Heading } from '../../ui/layout';
import { Firing } from './alerting/firing';
import { NewSilence, type Scope } from './alerting/new-silence';
import { Routes } from './alerting/routes';
import { Silences } from './alerting/silences';
import { t } from './alerting/words';

export default function Alerts(): VNode {
  const [caller, { line }] = [useCaller(), useAddress().query];
  // The dialog is the page's and no row's, so that it outlives an alert that clears.
  const [silencing, silence] = useState<Scope>();
  return (
    <Fragment>
      <Heading title={t('Alerts')}>
        <LineFilter />
        {caller.may('operator', line) && (
          <button type="button" class="primary" onClick={() => silence({ line })}>
            {t('New silence')}
          </button>
        )}
      </Heading>
      <Firing onSilence={silence} />
      {caller.may('viewer', line) && <Silences />}
      <Routes />
      {silencing && <NewSilence scope={silencing} onClose={() => silence(undefined)} />}
    </Fragment>
  );
}
