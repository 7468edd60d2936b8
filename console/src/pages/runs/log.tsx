// One attempt's log, which follows the attempt to its end.

import { Fragment, type VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { call, type Schema } from '../../api/client';
import { cache, type Read, useLoad } from '../../api/reads';
import { download } from '../../lib/download';
import { absolute } from '../../lib/time';
import { Loaded } from '../../ui/loaded';
import { Badge, isWithheld, useNow, Withheld } from '../../ui/values';
import { t } from './words';

type Attempt = Schema<'Attempt'>;

const EVERY_MS = 1_000;
/** With no answer for this long, the log is no longer called live, though the call may not have failed yet. */
const PATIENCE_MS = 4_000;
/** More than a line can keep, so only a log that is followed for long reaches it. */
const MOST_CHARACTERS = 5_000_000;

/** What has been read of a log. */
interface Followed {
  /** Each is drawn once and never touched again, so a selection in it survives. `end` is its place in bytes. */
  pieces: { end: number; text: string }[];
  /** The last read began after the attempt had ended. */
  isFinal: boolean;
  isWithheld?: boolean;
  /** The line did not keep its middle. */
  hasGap?: boolean;
  /** Its start has been dropped from the page. */
  isCut?: boolean;
}

const endOf = (log: Followed | undefined): number => log?.pieces.at(-1)?.end ?? 0;

async function readMore(key: string, { delivery, outcome }: Attempt, before: Followed | undefined): Promise<Followed> {
  const query = { delivery, after_delivery: delivery, after_bytes: endOf(before) };
  const [news] = (await call('get', '/runs/{key}/logs', { path: { key }, query })).items;
  const log = { ...before, pieces: [...(before?.pieces ?? [])], isFinal: outcome !== 'running' };
  if (!news) return log;
  log.hasGap ??= news.left_out > 0;
  log.isWithheld = isWithheld(news, 'text');
  log.pieces.push({ end: news.bytes, text: news.text ?? '' });
  let size = log.pieces.reduce((sum, { text }) => sum + text.length, 0);
  while (size > MOST_CHARACTERS && log.pieces.length > 1) {
    size -= log.pieces.shift()?.text.length ?? 0;
    log.isCut = true;
  }
  return log;
}

function Liveness({ read, isRunning }: { read: Read<Followed>; isRunning: boolean }): VNode {
  useNow();
  if (read.error || Date.now() - read.dataUpdatedAt > PATIENCE_MS) {
    return (
      <Fragment>
        <Badge state="lost">{t('Not live')}</Badge>
        {t('No answer since {time}. It keeps trying.', { time: absolute(read.dataUpdatedAt) })}
      </Fragment>
    );
  }
  return <Badge state="running">{t(isRunning ? 'Live' : 'Reading the end…')}</Badge>;
}

function showsEnd(box: Element | null): boolean {
  return !box || box.scrollHeight - box.scrollTop - box.clientHeight < 30;
}

/** Keeps its end in sight, unless the reader has scrolled away from it or has selected some of it. */
function Text({ log, label, fileName }: { log: Followed; label: string; fileName: string }): VNode {
  const box = useRef<HTMLPreElement>(null);
  const [isAtEnd, setAtEnd] = useState(true);
  // Measured while the box still has the old text.
  const wasAtEnd = showsEnd(box.current);
  const toEnd = (): void => box.current?.scrollTo(0, box.current.scrollHeight);
  const onScroll = (): void => setAtEnd(showsEnd(box.current));
  // biome-ignore lint/correctness/useExhaustiveDependencies: it answers to new text alone
  useLayoutEffect(() => {
    const selection = getSelection();
    const isSelected = selection?.type === 'Range' && box.current?.contains(selection.anchorNode);
    if (wasAtEnd && !isSelected) toEnd();
    onScroll();
  }, [endOf(log)]);

  return (
    <Fragment>
      {log.isCut && <p class="hint">{t('The start is no longer shown. Reload to see what the line has kept.')}</p>}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard */}
      <pre ref={box} class="log" role="log" aria-live="off" aria-label={label} tabIndex={0} onScroll={onScroll}>
        {log.pieces.map(({ end, text }) => (
          <span key={end}>{text}</span>
        ))}
      </pre>
      <div class="actions">
        {log.hasGap && (
          <p class="hint">{t('The middle was not kept. To keep more, raise the log size in the line’s settings.')}</p>
        )}
        {!isAtEnd && (
          <button type="button" class="small" onClick={toEnd}>
            {t('Go to the end')}
          </button>
        )}
        <button
          type="button"
          class="small"
          onClick={() => download(fileName, new Blob(log.pieces.map(({ text }) => text)))}
        >
          {t('Download')}
        </button>
      </div>
    </Fragment>
  );
}

export function Log({ runKey, attempt }: { runKey: string; attempt: Attempt }): VNode {
  const key = ['log', runKey, attempt.delivery];
  const known = (): Followed | undefined => cache.getQueryData(key);
  const isRunning = attempt.outcome === 'running';
  const isWhole = !isRunning && !!known()?.isFinal && endOf(known()) >= (attempt.logged_bytes ?? 0);
  const read = useLoad(key, () => readMore(runKey, attempt, known()), { every: !isWhole && EVERY_MS });
  const label = t('Log of attempt {number}', { number: attempt.attempt });
  return (
    <Loaded read={read}>
      {(log) => (
        <Fragment>
          <div class="log-title">
            <h3>{label}</h3>
            <span role="status">{isWhole ? t('Ended') : <Liveness read={read} isRunning={isRunning} />}</span>
          </div>
          {log.isWithheld && <Withheld />}
          {log.pieces.length === 0 && <p class="muted">{t(isWhole ? 'Nothing was logged.' : 'Nothing logged yet.')}</p>}
          {log.pieces.length > 0 && !log.isWithheld && (
            <Text log={log} label={label} fileName={`${runKey}-${attempt.attempt}.log`} />
          )}
        </Fragment>
      )}
    </Loaded>
  );
}
