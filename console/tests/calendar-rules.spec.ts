import { expect, test } from '@playwright/test';
import fc from 'fast-check';
import { byDay, type Content, clashes, edited, stretches } from '../src/pages/settings/days/rules';

test('an edit laid over another loses none of it, except where it is told of a clash', () => {
  const date = fc.integer({ min: 1, max: 6 }).map((day) => `2037-01-0${day}`);
  const note = fc.constantFrom(null, 'a', 'b');
  const entry = fc.record({ day: date, working: fc.boolean(), description: note });
  const edit = fc.record({
    fields: fc.record({ description: note, valid_until: fc.option(date) }, { requiredKeys: [] }),
    days: fc
      .array(fc.tuple(entry, fc.boolean()))
      .map((all) => new Map(all.map(([one, stays]) => [one.day, stays ? one : null]))),
  });
  const empty: Content = { weekdays: [], valid_until: null, description: null, days: [] };
  const holds = fc.property(edit, edit, edit, (first, theirs, mine) => {
    const was = edited(empty, first);
    const now = edited(was, theirs);
    const saved = edited(now, mine);
    const [before, present, after] = [was, now, saved].map(
      ({ days, ...fields }) =>
        new Map([...Object.entries(fields), ...byDay(days)].map(([key, value]) => [key, JSON.stringify(value)])),
    );
    const lost = [...new Set([...before.keys(), ...present.keys()])].filter(
      (key) => present.get(key) !== before.get(key) && present.get(key) !== after.get(key),
    );
    expect(
      Object.values(clashes(was, now, mine))
        .flat()
        .sort(),
    ).toEqual(lost.sort());
    for (const [day, wanted] of mine.days) expect(byDay(saved.days).get(day) ?? null).toBe(wanted);
    const joined = stretches(saved.days);
    const covering = (day: string) => joined.filter((stretch) => stretch.day <= day && day <= stretch.last);
    for (const { day, working, description } of saved.days)
      expect(covering(day)).toMatchObject([{ working, description }]);
    expect(joined.reduce((sum, { day, last }) => sum + Number(last[9]) - Number(day[9]) + 1, 0)).toBe(
      saved.days.length,
    );
  });
  fc.assert(holds, { seed: 1, numRuns: 100 });
});
