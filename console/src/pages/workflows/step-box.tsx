import type { VNode } from 'preact';
import { memo } from 'preact/compat';
import { to } from '../../lib/address';
import { type Tone, toneOf, words } from '../../lib/codes';
import { BOX_WIDTH, type Box } from './layout';
import { idOf, type Step } from './steps';
import { conditionOf, t } from './words';

interface StepBoxProps {
  step: Step;
  /** Until it has a place, it is drawn unseen, to be measured. */
  box?: Box;
  showsLine: boolean;
  /** Otherwise it is a link to its run, or to its job. */
  isButton: boolean;
  isCurrent: boolean;
  isTabStop: boolean;
  isFound: boolean;
  /** The draft would make it invalid. */
  isFaulty: boolean;
}

/** What holds the job back comes first, since a past run's success says nothing of the next. */
function statesOf({ state, paused, run }: Step): string[] {
  const ran = run?.stopping ? 'stopping' : run?.state;
  return [state === 'invalid' && state, paused && 'paused', ran].filter((state) => typeof state === 'string');
}

function StepBoxOf({ step, box, showsLine, isButton, isCurrent, isTabStop, isFound, isFaulty }: StepBoxProps): VNode {
  const states = statesOf(step);
  const tone: Tone = isFaulty || step.run?.state === 'failed' ? 'bad' : toneOf(states[0]);
  const marks = [tone, (step.paused || step.state === 'invalid' || isFaulty) && 'flow-held', isFound && 'flow-found'];
  const shared = {
    class: `flow-step ${marks.filter(Boolean).join(' ')}`,
    style: box ? { width: BOX_WIDTH, left: box.x, top: box.y } : { width: BOX_WIDTH, visibility: 'hidden' },
    tabIndex: isTabStop ? 0 : -1,
    'data-step': idOf(step),
    'aria-current': isCurrent,
  };
  const content = (
    <>
      {showsLine && <span class="flow-note">{step.line}</span>}
      <span class="flow-name">{step.name}</span>
      <span class="flow-state">{isFaulty ? t('would be invalid') : states.map(words).join(' · ') || t('no run')}</span>
      {step.run_if !== 'all_succeeded' && step.depends_on.length > 0 && (
        <span class="flow-note">{conditionOf(step.run_if)}</span>
      )}
    </>
  );
  return isButton ? (
    <button type="button" {...shared}>
      {content}
      <span class="flow-handle" />
    </button>
  ) : (
    <a href={to(step.run ? ['runs', step.run.key] : ['jobs', step.line, step.name])} {...shared}>
      {content}
    </a>
  );
}

export const StepBox = memo(StepBoxOf);
