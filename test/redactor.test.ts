import fc from 'fast-check';
import { expect, it } from 'vitest';
import { quoted as quote, Redactor } from '../src/redactor.ts';

const base64 = (text: string) => Buffer.from(text).toString('base64');
function redacted(secret: unknown, text: string) {
  const redactor = new Redactor();
  redactor.learn(secret);
  return redactor.redact(text);
}

it.each<[string, unknown, string]>([
  ['as it is', 'p.*(word', 'p.*(word'],
  ['deep in a value', { a: [{ b: 'canary' }] }, 'canary'],
  ['without its line break', 'canary\n', 'canary'],
  ['by one of its lines', 'first line\n  second line\n', 'second line'],
  ['in JSON', 'a"b\\c\n', 'a\\"b\\\\c\\n'],
  ['in Go’s JSON', 'a<b&c\u2028', 'a\\u003cb\\u0026c\\u2028'],
  ['in YAML’s single quotes', "it's me", "it''s me"],
  ['in a query', 'p@ss w/rd', 'p%40ss+w%2Frd'],
  ['in a URL', 'p@ss w/rd', 'p%40ss%20w%2Frd'],
  ['in base64', 'canary!', base64('canary!')],
  ['as a number', 12345678, '12345678'],
  ['as Go prints a float', 12345678, '1.2345678e+07'],
  ['overlapping another', ['abcdef', 'defghi'], 'abcdefghi'],
  ['overlapping itself', 'abab', 'ababab'],
])('hides a secret %s', (_, secret, quoted) => {
  expect(redacted(secret, `got ${quoted}, and ${quoted}`)).toBe('got [redacted], and [redacted]');
});

it.each([
  ["Fermata's own words", `grafana is not ready: ${quote('no')}`, 'grafana is not ready: no'],
  ['a name in a quotation', quote('services "grafana-web" not found'), 'services "grafana-web" not found'],
  ["a pod's name", quote('pod grafana-web-5d9 is ready'), 'pod grafana-web-5d9 is [redacted]'],
  [
    'nothing that is no name',
    quote('user grafana, or my-grafana-web'),
    'user [redacted], or my-[redacted]-web',
  ],
  ['no secret that only begins with a name', quote('grafana-web-s3cret'), '[redacted]'],
])('spares %s', (_, text, shown) => {
  const redactor = new Redactor();
  redactor.learn(['grafana', 'ready', 'grafana-web-s3cret']);
  redactor.spare(['grafana-web']);
  expect(redactor.redactQuoted(text)).toBe(shown);
});

it('leaves keys, booleans and very short values alone', () => {
  const text = 'password: true on tcp port 80';
  expect(redacted({ password: true, protocol: 'tcp', port: 80, empty: '', none: null }, text)).toBe(text);
});

it('leaves at most a few bytes of a secret inside longer base64, at any offset', () => {
  const secret = fc.stringMatching(/^[A-Z]{12,40}$/);
  const padding = fc.stringMatching(/^[a-z]{0,9}$/);
  const property = fc.property(padding, secret, padding, (before, value, after) => {
    const shown = redacted(value, base64(before + value + after)).split('[redacted]');
    expect(shown.map((part) => Buffer.from(part, 'base64')).join('')).toMatch(/^[a-z]*[A-Z]{0,4}[a-z]*$/);
  });
  fc.assert(property, { seed: 20_240_611, numRuns: 500 });
});
