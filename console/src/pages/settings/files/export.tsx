import type { VNode } from 'preact';
import { useCaller } from '../../../api/caller';
import { call, Problem } from '../../../api/client';
import { download } from '../../../lib/download';
import { Action } from '../../../ui/action';
import { Field, textOf } from '../../../ui/field';
import { LinesField, linesOf } from '../shared/controls';
import { t } from './words';

/** The server's own sentences name the command line's flags. */
function inTheFormsWords(error: unknown): never {
  const code = error instanceof Problem ? error.details.code : undefined;
  if (code === 'not_found') throw new Error(t('Nothing matches. Check the spelling of the lines and the manager.'));
  if (code === 'too_large') throw new Error(t('It would be over 4 MiB. Export one line or one manager at a time.'));
  throw error;
}

async function work(fields: FormData): Promise<string> {
  const [lines, manager] = [linesOf(fields), textOf(fields, 'managed_by')];
  const query = { line: lines?.join(','), managed_by: manager };
  const { text } = await call('get', '/export', { query }).catch(inTheFormsWords);
  const name = `${manager ?? (lines?.length === 1 ? lines[0] : 'jobs')}.toml`;
  download(name, new Blob([text], { type: 'application/toml' }));
  return t('Exported as `{name}`.', { name });
}

export function Export(): VNode {
  const isDenied = useCaller().rights.some(({ payloads }) => !payloads);
  return (
    <Action label={t('Export')} title={t('Export a job file')} needs="viewer" line={undefined} work={work}>
      <LinesField
        hint={t('With commas between them. Empty means all that you may see. Calendars come only with all lines.')}
      />
      <Field label={t('Manager')} hint={t('Only the jobs that have this `managed_by`.')}>
        {(tie) => <input {...tie} name="managed_by" autocomplete="off" />}
      </Field>
      {isDenied && (
        <p class="banner warn">
          {t('The payloads and scripts that you are denied are left out, and marked as withheld.')}
        </p>
      )}
    </Action>
  );
}
