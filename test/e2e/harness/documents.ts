export const documents = (...values: object[]) =>
  values.map((value) => JSON.stringify(value, null, 2)).join('\n---\n');
