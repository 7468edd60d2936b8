import { translator } from '../lib/language';

/** The words of actions on many things at once. */
export const t = translator({
  Pause: '暂停',
  Resume: '恢复',
  'Run now': '立即运行',
  'Cancel runs': '取消运行',
  Replay: '重放',
  Discard: '丢弃',
  'This pauses {jobs, plural, one {# job} other {# jobs}}.': '将暂停 {jobs, number} 个任务。',
  'This resumes {jobs, plural, one {# job} other {# jobs}}. What was missed is not caught up.':
    '将恢复 {jobs, number} 个任务。错过的触发不会补跑。',
  'This runs {jobs, plural, one {# job} other {# jobs}} once, now. Paused and invalid jobs are left out.':
    '将立即运行 {jobs, number} 个任务各一次。已暂停和无效的任务除外。',
  'This cancels {runs, plural, one {# run} other {# runs}} of {jobs, plural, one {# job} other {# jobs}}, and any later steps.':
    '将取消 {jobs, number} 个任务的 {runs, number} 次运行及其后续步骤。',
  'This replays {runs, plural, one {# dead letter} other {# dead letters}} of {jobs, plural, one {# job} other {# jobs}}.':
    '将重放 {jobs, number} 个任务的 {runs, number} 条死信。',
  'This discards {runs, plural, one {# dead letter} other {# dead letters}} of {jobs, plural, one {# job} other {# jobs}}.':
    '将丢弃 {jobs, number} 个任务的 {runs, number} 条死信。',
  'Paused {jobs, plural, one {# job} other {# jobs}}.': '已暂停 {jobs, number} 个任务。',
  'Resumed {jobs, plural, one {# job} other {# jobs}}.': '已恢复 {jobs, number} 个任务。',
  'Started {runs, plural, one {# run} other {# runs}}.': '已发起 {runs, number} 次运行。',
  'Cancelled {runs, plural, one {# run} other {# runs}}.': '已取消 {runs, number} 次运行。',
  'Replayed {runs, plural, one {# run} other {# runs}}.': '已重放 {runs, number} 次运行。',
  'Discarded {runs, plural, one {# run} other {# runs}}.': '已丢弃 {runs, number} 次运行。',
  '{count, plural, one {# request was} other {# requests were}} refused: {why}': '{count, number} 个请求被拒绝：{why}',
  'Checking…': '正在检查…',
  'Nothing that matches needs this.': '没有符合条件且需要此操作的对象。',
  'What this would do could not be checked. {why}': '无法预先检查此操作的影响。{why}',
  'Selection:': '范围：',
  'The jobs': '涉及的任务',
  'and {count, number} more': '及另外 {count, number} 个',
  'Use each job’s present definition': '使用各任务的当前定义',
  'It goes on in the background. Follow or stop it under Bulk actions.':
    '操作仍在后台进行。可在“批量操作”中查看或停止。',
  'Selected rows': '已选的行',
  '{count, number} selected': '已选 {count, number} 项',
  'Clear selection': '取消选择',
  '{action}: {count, number} selected': '{action}：已选 {count, number} 项',
  '{action}: done for {count, number}.': '{action}：已完成 {count, number} 项。',
  '{action}: {pending, number} of {count, number} not done yet. The requests are stored, and wait for a scanner.':
    '{action}：{count, number} 项中有 {pending, number} 项尚未完成。请求已保存，正在等待扫描器处理。',
  'Done for {done, number} of {count, number}. These failed, and are still selected:':
    '{count, number} 项中已完成 {done, number} 项。以下各项失败，仍保持选中：',
  'You may not do this to {count, number} of them, which will be left out.':
    '其中 {count, number} 项你无权操作，将被略过。',
});
