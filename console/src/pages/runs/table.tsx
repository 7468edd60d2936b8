import type { VNode } from 'preact';
import { useCaller } from '../../api/caller';
import { carriedOut, type Schema } from '../../api/client';
import { NoteField } from '../../ui/field';
import { type Column, Table, useSelection } from '../../ui/table';
import { TickedAction, TickedBar } from '../../ui/ticked';
import { ask, DiscardWarning, LatestField } from './requests';
import { t } from './words';

type Run = Schema<'RunSummary'>;

interface RunTableProps {
  runs: Run[];
  columns: Column<Run>[];
  /** Their retry is called a replay, and none can be cancelled. */
  areDeadLetters?: boolean;
}

const keyOf = (run: Run): string => run.key;

/** Runs that an operator can tick and act on. */
export function RunTable({ runs, columns, areDeadLetters }: RunTableProps): VNode {
  const [caller, selection] = [useCaller(), useSelection()];
  const mayAct = runs.some((run) => caller.may('operator', run.line));
  const ticked = { items: runs, keyOf, selection };
  const each =
    (verb: Parameters<typeof ask>[0]) =>
    (run: Run, fields: FormData): Promise<unknown> =>
      carriedOut(ask(verb, run.key, fields));
  return (
    <div class="run-table">
      {mayAct && (
        <TickedBar selection={selection}>
          <TickedAction {...ticked} label={t(areDeadLetters ? 'Replay' : 'Retry')} each={each('retry')}>
            <LatestField />
            <NoteField />
          </TickedAction>
          {!areDeadLetters && (
            <TickedAction {...ticked} label={t('Cancel')} look="danger" each={each('cancel')}>
              <p>
                {t('A handler that is running is told to stop. The later steps of its workflow are cancelled too.')}
              </p>
              <NoteField />
            </TickedAction>
          )}
          <TickedAction {...ticked} label={t('Discard')} look="danger" each={each('discard')}>
            <DiscardWarning />
            <NoteField />
          </TickedAction>
        </TickedBar>
      )}
      <Table
        label={t(areDeadLetters ? 'Dead letters' : 'Runs')}
        items={runs}
        columns={columns}
        keyOf={keyOf}
        selection={mayAct ? selection : undefined}
      />
    </div>
  );
}
