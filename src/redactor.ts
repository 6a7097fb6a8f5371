import { isObject } from './json.ts';

export const REDACTED = '[redacted]';

/** Shorter values, such as `1` or `tcp`, would blank out ordinary words and hide nothing. */
const SHORTEST = 4;

/** Noncharacters, which no text that is fit to show holds. */
const [OPEN, CLOSE] = ['\ufdd0', '\ufdd1'];

/** Marks text that Fermata did not write, such as what Helm, the API server or a pod said. It may hold secrets. */
export function quoted(text: string): string {
  return OPEN + unquoted(text) + CLOSE;
}

export function unquoted(text: string): string {
  return text.replaceAll(OPEN, '').replaceAll(CLOSE, '');
}

/** Learns secret values as they are read, and takes them out of any text that is about to be shown or stored. */
export class Redactor {
  readonly #forms = new Set<string>();
  readonly #names = new Set<string>();

  /** Names are no secret, so one stays readable in a quotation even if a Secret holds it, or a part of it. */
  spare(names: Iterable<string>): void {
    for (const name of names) this.#names.add(name);
  }

  /** Learns every string and number inside `value`, in each form in which a chart or an error may quote it. */
  learn(value: unknown): void {
    if (Array.isArray(value) || isObject(value)) {
      for (const child of Object.values(value)) this.learn(child);
    } else if (typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint') {
      for (const form of formsOf(value)) if (form.length >= SHORTEST) this.#forms.add(form);
    }
  }

  isSecret(text: string): boolean {
    return this.#forms.has(text);
  }

  holdsSecret(text: string): boolean {
    return [...this.#forms].some((form) => text.includes(form));
  }

  /** Redacts what is `quoted` in a text, and leaves Fermata's own words around it. */
  redactQuoted(text: string): string {
    return text.replace(new RegExp(`${OPEN}([^${CLOSE}]*)${CLOSE}?`, 'g'), (_, said: string) =>
      this.redact(said, this.#names),
    );
  }

  /** Overlapping secrets are hidden as one stretch, so that no part of either is left. */
  redact(text: string, names: ReadonlySet<string> = new Set()): string {
    const hidden = new Uint8Array(text.length);
    // A pod's name begins with that of its workload.
    const spared = [...text.matchAll(/[a-z0-9][-a-z0-9.]*/g)].flatMap(({ 0: word, index }) =>
      [...word.matchAll(/[-.]|$/g)].flatMap(({ index: length }) =>
        names.has(word.slice(0, length)) ? [{ from: index, to: index + length }] : [],
      ),
    );
    for (const form of this.#forms) {
      for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + 1)) {
        const end = at + form.length;
        if (!spared.some(({ from, to }) => from <= at && end <= to)) hidden.fill(1, at, end);
      }
    }
    let result = '';
    for (let from = 0; from < text.length;) {
      const next = hidden.indexOf(hidden[from] === 1 ? 0 : 1, from);
      const to = next < 0 ? text.length : next;
      result += hidden[from] === 1 ? REDACTED : text.slice(from, to);
      from = to;
    }
    return result;
  }
}

function formsOf(value: string | number | bigint): string[] {
  const text = String(value);
  if (text.length < SHORTEST) return [];
  const json = JSON.stringify(text).slice(1, -1);
  const goJson = json.replace(
    /[<>&\u2028\u2029]/g,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  const inUrl = new URLSearchParams({ text }).toString().slice('text='.length);
  // Helm holds numbers as floats, which Go prints like 1.2345678e+07.
  const goFloat =
    typeof value === 'string'
      ? []
      : [
          Number(value)
            .toExponential()
            .replace(/e\+(\d)$/, 'e+0$1'),
        ];
  const lines = text.split('\n').map((line) => line.trim());
  return [
    text,
    json,
    goJson,
    text.replaceAll("'", "''"),
    inUrl,
    inUrl.replaceAll('+', '%20'),
    ...goFloat,
    ...lines.filter((line) => line.length >= 8),
    text.trim(),
    ...base64Forms(text),
  ];
}

/** Inside a longer base64 text a value can start at any of three offsets, and its ends mix with its neighbours. */
function base64Forms(text: string): string[] {
  const bytes = Buffer.from(text);
  const embedded = [0, 1, 2].map((skip) => {
    const rest = bytes.subarray(skip);
    return rest.subarray(0, rest.length - (rest.length % 3)).toString('base64');
  });
  return [bytes.toString('base64'), ...embedded.filter((form) => form.length >= 8)];
}
