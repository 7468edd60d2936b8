import { translator } from '../../../lib/language';

export const t = translator({
  'Job files': '任务文件',
  Export: '导出',
  'Export a job file': '导出任务文件',
  'With commas between them. Empty means all that you may see. Calendars come only with all lines.':
    '用逗号分隔。留空表示你可查看的全部业务线。只有导出全部业务线时才包含日历。',
  Manager: '管理方',
  'Only the jobs that have this `managed_by`.': '只导出 `managed_by` 为此值的任务。',
  'The payloads and scripts that you are denied are left out, and marked as withheld.':
    '你无权查看的载荷和脚本不会导出，并会标记为 withheld。',
  'Nothing matches. Check the spelling of the lines and the manager.': '没有匹配的内容。请检查业务线和管理方的拼写。',
  'It would be over 4 MiB. Export one line or one manager at a time.': '文件会超过 4 MiB。请按业务线或管理方分批导出。',
  'Exported as `{name}`.': '已导出为 `{name}`。',

  'Apply a job file': '应用任务文件',
  'Check a job file': '检查任务文件',
  'A job file is TOML that describes jobs, lines, limits and calendars. All of it is applied, or none. A key that it leaves out goes back to its default.':
    '任务文件用 TOML 描述任务、业务线、限额和日历。要么全部应用，要么都不应用。文件中省略的键会恢复为默认值。',
  'Or paste it': '或粘贴内容',
  'Paste instead': '改为粘贴',
  'Choose a file, or paste one.': '请选择文件或粘贴内容。',
  Prune: '清理',
  '`--prune`: delete the jobs that have this file’s `managed_by` and are no longer in it.':
    '`--prune`：删除 `managed_by` 与此文件相同、但已不在文件中的任务。',
  'Take over': '接管',
  '`--take-over`: change jobs that have another `managed_by`, and give them this file’s.':
    '`--take-over`：修改 `managed_by` 不同的任务，并改由此文件管理。',
  Preview: '预览',
  'A preview changes nothing.': '预览不会做任何更改。',
  'A preview changes nothing. Applying takes an operator.': '预览不会做任何更改。应用需要操作员角色。',
  Apply: '应用',
  'Apply, and delete {count, plural, one {# job} other {# jobs}}': '应用并删除 {count, number} 个任务',
  Applied: '已应用',
  'Line {number}:': '第 {number} 行：',
  create: '新建',
  change: '修改',
  delete: '删除',
  Differences: '差异',
  '{shown, number} of {count, number} are shown.': '共 {count, number} 项，已显示 {shown, number} 项。',
  'Show more': '显示更多',
  'No changes: {unchanged} unchanged.': '没有变更：{unchanged} 项不变。',
  '{created} to create, {changed} to change, {deleted} to delete, {unchanged} unchanged.':
    '将新建 {created} 项，修改 {changed} 项，删除 {deleted} 项，{unchanged} 项不变。',
  '{created} created, {changed} changed, {deleted} deleted, {unchanged} unchanged.':
    '已新建 {created} 项，修改 {changed} 项，删除 {deleted} 项，{unchanged} 项不变。',
  '{count, plural, one {# warning} other {# warnings}}': '{count, number} 条警告',
  '{count, plural, one {# job has left this file and is} other {# jobs have left this file and are}} kept. Prune deletes such jobs.':
    '{count, number} 个任务已不在此文件中，但仍会保留。勾选“清理”可删除它们。',
});
