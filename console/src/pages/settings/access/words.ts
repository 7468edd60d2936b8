import { translator } from '../../../lib/language';

export const t = translator({
  Tokens: '令牌',
  'You may not see this': '你无权查看此内容',
  'Only an admin of all lines manages tokens and sessions.': '只有全部业务线的管理员才能管理令牌和会话。',
  'No tokens': '还没有令牌',
  'A token lets a program or a person use the API and this console.': '程序或人员凭令牌使用 API 和控制台。',
  'A token would outlast your session, so your groups must be granted the right to create one.':
    '令牌在你的会话结束后仍然有效，因此你所在的组须获得授权才能创建令牌。',
  Name: '名称',
  Role: '角色',
  Lines: '业务线',
  'All lines': '全部业务线',
  Payloads: '载荷',
  Allowed: '可查看',
  Denied: '不可查看',
  Expires: '到期时间',
  Never: '永不',
  expired: '已过期',
  Created: '创建时间',
  'in use here': '当前使用',
  Revoke: '吊销',
  'Revoke {name}?': '吊销 {name}？',
  'Revoked {name}.': '已吊销 {name}。',
  'You are signed in with this token. You will be signed out, and will need another one to come back.':
    '你正在使用此令牌。吊销后会退出登录，须用其他令牌才能再次登录。',
  'Whatever uses it is refused from now on. This cannot be undone.': '此后使用它的请求都会被拒绝，且无法撤销。',

  'New token': '新建令牌',
  'The audit records its changes under this name.': '它所做的更改会以此名称记入审计。',
  'Viewer: reads': '查看者：只读',
  'Operator: also edits, runs and pauses jobs': '操作员：还可编辑、运行和暂停任务',
  'Admin: also scripts, limits and settings, and with all lines, calendars and tokens':
    '管理员：还可修改脚本、限额和设置；拥有全部业务线时，还可管理日历和令牌',
  'With commas between them. Empty means all lines, also those to come.':
    '用逗号分隔。留空表示全部业务线，包括今后新增的。',
  'Expires after': '有效时长',
  'Such as `90d` or `12h`. Empty means never.': '例如 `90d` 或 `12h`。留空表示永不过期。',
  'It may read payloads, scripts, results, logs and runs’ errors': '可查看载荷、脚本、结果、日志和运行错误',
  'You are denied these, so your tokens are too.': '你无权查看这些内容，你创建的令牌同样无权查看。',
  'The secret of {name}': '{name} 的密钥',
  'Copy it now. Tickline does not store it, and cannot show it again.':
    '请立即复制。Tickline 不保存密钥，之后无法再次显示。',
  Copy: '复制',
  'Hide it for good': '不再显示',

  'People’s sessions': '人员会话',
  'No sessions': '没有会话',
  'People who sign in with their company account are listed here.': '使用公司账号登录的人员会显示在这里。',
  Person: '人员',
  '{subject} at {issuer}': '{issuer} 的 {subject}',
  Groups: '所在组',
  'Signed in to': '登录方式',
  Console: '控制台',
  'Command line': '命令行',
  Since: '登录时间',
  'End sessions': '结束会话',
  'End all sessions of {name}?': '结束 {name} 的全部会话？',
  'Ended the sessions of {name}.': '已结束 {name} 的会话。',
  'These are your own. You will be signed out.': '这是你自己的会话，结束后会退出登录。',
  'They end at once, in the console and on the command line. The person can sign in again unless the provider refuses, and the tokens that they made go on working.':
    '控制台和命令行的会话都会立即结束。只要身份提供方允许，此人仍可再次登录；其创建的令牌继续有效。',
});
