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
    viewer: '查看者',
    operator: '操作员',
    admin: '管理员',
  }),
);

/** For people. A code that this console does not know shows as it is. */
export function words(code: string): string {
  return (language === 'zh-CN' && CHINESE.get(code)) || code.replaceAll('_', ' ');
}
