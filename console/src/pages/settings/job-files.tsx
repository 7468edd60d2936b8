import { Fragment, type VNode } from 'preact';
import { Heading } from '../../ui/layout';
import { Apply } from './files/apply';
import { Export } from './files/export';
import { t } from './files/words';

export default function JobFiles(): VNode {
  return (
    <Fragment>
      <Heading title={t('Job files')}>
        <Export />
      </Heading>
      <Apply />
    </Fragment>
  );
}
