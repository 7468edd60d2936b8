import assert from 'node:assert/strict';
import { test } from '@playwright/test';
import fc from 'fast-check';
import { difference, type Line } from '../src/pages/job/difference';

const side = (lines: Line[], kind: Line['kind']) => lines.filter((line) => line.kind === kind).map(({ text }) => text);

test('a payload shows a change whenever more than its spacing differs', () => {
  // Few keys and values, so that many pairs hold the same lines in another order.
  const payload = fc.dictionary(
    fc.constantFrom('a', 'b', 'c'),
    fc.dictionary(fc.constantFrom('x', 'y'), fc.constantFrom(1, 2, ' ')),
    { minKeys: 1 },
  );
  const property = fc.property(payload, payload, (one, other) => {
    const lines = difference({ payload: JSON.stringify(one) }, { payload: JSON.stringify(other, null, 1) });
    const isSame = JSON.stringify(one) === JSON.stringify(other);
    assert.deepEqual(side(lines, 'spacing'), isSame ? ['payload'] : []);
    assert.deepEqual(side(lines, 'added').length + side(lines, 'removed').length > 0, !isSame);
    assert.deepEqual(
      side(difference({ payload: JSON.stringify(one) }, { payload: ` ${JSON.stringify(one)}` }), 'spacing'),
      ['payload'],
    );
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('any change to a text shows, with as many lines gained as it has grown', () => {
  const text = fc.array(fc.constantFrom('', 'a', '+a', '-a', '\\', 'a\r'), { minLength: 1, maxLength: 12 });
  const property = fc.property(text, text, (one, other) => {
    const lines = difference({ script: one.join('\n') }, { script: other.join('\n') });
    const [added, removed] = [side(lines, 'added').length, side(lines, 'removed').length];
    assert.deepEqual(added - removed, other.length - one.length);
    assert.deepEqual(added + removed > 0, one.join('\n') !== other.join('\n'));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a payload that is rewritten throughout shows both sides whole', () => {
  const payload = (from: number) => JSON.stringify(Array.from({ length: 3_000 }, (_, index) => from + index));
  const lines = difference({ payload: payload(0) }, { payload: payload(10_000) });
  assert.deepEqual([side(lines, 'removed').length, side(lines, 'added').length], [3_002, 3_002]);
});
