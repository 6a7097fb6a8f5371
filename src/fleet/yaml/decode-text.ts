import { inMiB, LIMITS } from '../limits.ts';
import { refuse } from '../problem.ts';

/** A file's text, from UTF-8 or UTF-16, without a byte order mark and with plain line ends. */
export function decodeText(bytes: Uint8Array, file: string): string {
  if (bytes.length > LIMITS.yamlBytes) {
    refuse({ file }, `is ${inMiB(bytes.length)}, over the limit of ${inMiB(LIMITS.yamlBytes)}`, 'Split it.');
  }
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    const before = new TextDecoder(encoding).decode(bytes).split('\ufffd')[0] ?? '';
    const line = before.split('\n').length;
    return refuse({ file, line }, 'is not UTF-8 or UTF-16 text', 'Save the file as UTF-8.');
  }
}

/** Without a mark, YAML starts with an ASCII character, whose zero byte gives UTF-16 away. */
export function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  return 'utf-8';
}
