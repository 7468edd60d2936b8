// A sentence for each reason that a run can have.

import type { Schema } from '../../api/client';
import { language } from '../../lib/language';
import { hasEnded } from '../../ui/runs';

type Sentence = [english: string, chinese: string];

/** By reason, or by state for a run that has none. */
const MEANINGS: Record<string, Sentence> = {
  job_changed: [
    'It was withdrawn, because an edit of its job removed this occurrence.',
    '任务修改后不再有这次触发，运行已撤回。',
  ],
  job_paused: ['It was withdrawn, because its job was paused.', '任务已暂停，运行已撤回。'],
  job_deleted: ['It was withdrawn, because its job was deleted.', '任务已删除，运行已撤回。'],
  job_invalid: ['It was withdrawn, because its job became invalid.', '任务已失效，运行已撤回。'],
  non_working_day: [
    'It was withdrawn, because its calendar made this a day off.',
    '日历把这一天改为休息日，运行已撤回。',
  ],
  line_paused: ['It waits for its line to be resumed.', '正在等待业务线恢复。'],
  misfire: ['It was over a minute late, so it did not run.', '延迟超过一分钟，因此没有运行。'],
  expired: ['It did not start before it expired.', '未能在过期之前开始。'],
  overlap: ['It waits for an earlier run of its job.', '正在等待该任务更早的一次运行。'],
  replaced: ['It was stopped in favour of a later run.', '已停止，由更晚的一次运行取代。'],
  cancel_requested: ['Someone cancelled it.', '有人取消了这次运行。'],
  throttled: ['It waits for room under a limit.', '正在等待限额空出。'],
  routing_key: ['It waits for an earlier run with the same routing key.', '正在等待路由键相同的更早运行。'],
  waiting_for_parent: ['It waits for a job that it depends on.', '正在等待它依赖的任务。'],
  parent_failed: ['A job that it depends on failed.', '它依赖的任务失败了。'],
  parent_cancelled: ['A job that it depends on was cancelled.', '它依赖的任务被取消了。'],
  parent_not_run: ['A job that it depends on did not run.', '它依赖的任务没有运行。'],
  condition_not_met: ['It was not needed, given how the jobs before it ended.', '根据上游任务的结果，无需运行。'],
  nothing_to_do: ['Its handler found nothing to do.', '处理函数发现无事可做。'],
  skip_requested: ['Someone skipped it. A retry undoes that.', '有人跳过了这次运行。重试即可撤销。'],
  marked_succeeded: ['Someone marked it as done.', '有人把它标记为已完成。'],
  child_failed: ['One of its parts failed or was cancelled.', '有子运行失败或被取消。'],
  no_handler: ['It waits for a worker that has its handler.', '正在等待具有该处理函数的执行器。'],
  no_worker: ['It waits for a worker to be online.', '正在等待执行器上线。'],
  worker_gone: ['Its worker left, and no other could take this part.', '执行器已离开，且没有其他执行器可以接手。'],
  worker_busy: ['It waits for a worker that has room.', '正在等待有空闲的执行器。'],
  worker_drained: [
    'Its worker was leaving, and handed it back. That uses no attempt.',
    '执行器退出前交还了这次运行，不占用尝试次数。',
  ],
  snoozed: ['Its handler put it off. That uses no attempt.', '处理函数推迟了这次运行，不占用尝试次数。'],
  worker_lost: ['Its worker died, so it goes to another.', '执行器已失联，将交给其他执行器。'],
  lost_in_transit: [
    'It or a report about it was lost, so it is delivered again.',
    '运行或其报告在传输中丢失，将重新投递。',
  ],
  handler_failed: ['Its last attempt failed, and it is tried again.', '上一次尝试失败，将再次尝试。'],
  panicked: ['Its handler crashed.', '处理函数崩溃了。'],
  timed_out: ['Its handler ran past the job’s timeout.', '处理函数的运行时间超过了任务的超时时间。'],
  failed_permanently: ['Its handler said that a retry would not help.', '处理函数表示重试也无济于事。'],
  bad_payload: ['The payload did not fit its handler.', '载荷不符合处理函数的要求。'],
  sent: ['It is planned, and waits for its time.', '已排期，正在等待触发时间。'],
  waiting: ['It is planned, and waits for its time.', '已排期，正在等待触发时间。'],
  released: ['It waits for a worker to take it.', '正在等待执行器领取。'],
  delivered: ['It was delivered to Kafka.', '已投递到 Kafka。'],
  stopping: ['It has been told to stop, and has not yet.', '已通知其停止，但尚未停止。'],
};

/** The reasons that mean something else once the run has ended. */
const ENDINGS: Record<string, Sentence> = {
  line_paused: ['It did not run, because its line was paused.', '业务线当时已暂停，因此没有运行。'],
  overlap: ['It was skipped, because an earlier run had not ended.', '更早的一次运行尚未结束，因此被跳过。'],
  no_handler: ['No worker had its handler.', '没有执行器具有该处理函数。'],
  no_worker: ['No worker was online to take it.', '当时没有在线的执行器。'],
  worker_lost: ['Its worker died.', '执行器已失联。'],
  handler_failed: ['Its handler failed, and it has no attempts left.', '处理函数失败，且尝试次数已用完。'],
};

export function meaningOf(run: Schema<'RunSummary'>): string | undefined {
  // A run that has started again may still bear the reason for which it waited.
  const code = run.stopping ? 'stopping' : run.state === 'running' ? run.state : (run.reason ?? run.state);
  const sentence = (hasEnded(run) && ENDINGS[code]) || MEANINGS[code];
  return sentence?.[language === 'en' ? 0 : 1];
}
