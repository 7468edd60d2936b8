import { translator } from '../../../lib/language';

export const t = translator({
  'Open the run': '查看运行',
  Lines: '业务线',
  'Add a line': '添加业务线',
  'Choose a file': '选择文件',
  'Choose another file': '另选文件',
  '{name} is over {most} MiB. Split it.': '{name} 超过了 {most} MiB，请拆分。',
  '{name} cannot be read. Check that it is a file, and choose it again.':
    '无法读取 {name}。请确认它是文件，然后重新选择。',
  'Copied.': '已复制。',
  'The browser refused. The text is selected: copy it by hand.': '浏览器不允许复制。文本已选中，请手动复制。',
  'Nothing was changed, since someone has edited this meanwhile. Check the new preview.':
    '其间有人做了修改，因此未做任何更改。请核对新的预览。',
  'This makes {count, plural, one {# job} other {# jobs}} invalid:': '{count, number} 个任务会因此失效：',
  'and {count, number} more': '及另外 {count, number} 项',
});
