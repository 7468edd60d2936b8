// The API's stable words, such as states and reasons.

import { language } from './language';

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'idle';

const TONES: [Tone, string[]][] = [
  ['good', ['succeeded', 'delivered', 'online', 'scheduled', 'healthy']],
  ['busy', ['running', 'released', 'sent', 'new', 'queued', 'pending']],
  ['warn', ['retrying', 'paused', 'draining', 'waiting', 'no_worker', 'no_handler', 'backlog', 'stopping', 'snoozed']],
  ['bad', ['failed', 'invalid', 'lost', 'no_scanner', 'no_topics', 'refused']],
];

export function toneOf(state: string | null | undefined): Tone {
  return TONES.find(([, states]) => states.includes(state ?? ''))?.[0] ?? 'idle';
}

const CHINESE = new Map(
  Object.entries({
    succeeded: '成功',
    delivered: '已投递',
    online: '在线',
    scheduled: '已排期',
    healthy: '正常',
    running: '运行中',
    released: '已放行',
    sent: '已发送',
    new: '新建',
    queued: '排队中',
    pending: '待处理',
    retrying: '重试中',
    paused: '已暂停',
    draining: '排空中',
    waiting: '等待中',
    no_worker: '没有执行器',
    no_handler: '没有处理函数',
    backlog: '积压',
    stopping: '停止中',
    snoozed: '已推迟',
    failed: '失败',
    invalid: '无效',
    lost: '失联',
    no_scanner: '没有扫描器',
    no_topics: '缺少主题',
    refused: '已拒绝',
    done: '已完成',
    skipped: '已跳过',
    cancelled: '已取消',
    manual: '手动',
    backfill: '补跑',
    job_changed: '任务已修改',
    job_paused: '任务已暂停',
    job_deleted: '任务已删除',
    job_invalid: '任务无效',
    non_working_day: '非工作日',
    line_paused: '业务线已暂停',
    misfire: '错过触发',
    expired: '已过期',
    overlap: '运行重叠',
    replaced: '已被取代',
    cancel_requested: '按请求取消',
    throttled: '受限额限制',
    routing_key: '等待同一路由键',
    waiting_for_parent: '等待上游',
    parent_failed: '上游失败',
    parent_cancelled: '上游已取消',
    parent_not_run: '上游未运行',
    condition_not_met: '条件不满足',
    nothing_to_do: '无事可做',
    skip_requested: '按请求跳过',
    marked_succeeded: '已标记为成功',
    child_failed: '子运行失败',
    worker_gone: '执行器已离开',
    worker_busy: '执行器繁忙',
    worker_drained: '执行器已排空',
    worker_lost: '执行器失联',
    lost_in_transit: '传输中丢失',
    handler_failed: '处理函数失败',
    panicked: '处理函数崩溃',
    timed_out: '超时',
    failed_permanently: '永久失败',
    bad_payload: '载荷有误',
    shard: '分片',
    broadcast: '广播',
    subtask: '子任务',
    reduce: '归并步骤',
    schedule: '调度计划',
    run_at: '指定时间',
    workflow: '工作流',
    discarded: '已丢弃',
    viewer: '查看者',
    operator: '操作员',
    admin: '管理员',
  }),
);

/** For people. A code that this console does not know shows as it is. */
export function words(code: string): string {
  return (language === 'zh-CN' && CHINESE.get(code)) || code.replaceAll('_', ' ');
}
