import { translator } from '../../lib/language';

export const t = translator({
  Trend: '趋势',
  'Runs in the trend': '趋势包含的运行数',
  'Last {runs} runs': '最近 {runs} 次运行',
  'Duration and outcome of each run': '每次运行的耗时与结果',
  '{count} succeeded': '{count} 次成功',
  '{count} failed': '{count} 次失败',
  '{count} not run': '{count} 次未运行',
  '{share, number, percent} success': '成功率 {share, number, percent}',
  'median {span}': '中位数 {span}',
  'p95 {span}': 'P95 {span}',
  'longest success {span}': '成功运行最长 {span}',
  'Fire time': '触发时间',
  State: '状态',
  Took: '耗时',
  Reason: '原因',
});
