import { shorten } from '../report/markdown.ts';
import { printable } from '../report/terminal.ts';
import type { Check, ForgeApi, Status, StatusPlace } from './forge.ts';

/** GitHub takes the least: 140 characters, and none that needs four bytes. */
function fitted(description: string): string {
  const plain = printable(description).replace(/[\u{10000}-\u{10ffff}]/gu, '\ufffd');
  return shorten(plain.replace(/\s+/g, ' ').trim(), 140);
}

/** Posts a status, unless the commit has it already or `mayReplace` objects to the state that it has. */
export async function putStatus(
  api: ForgeApi,
  place: StatusPlace,
  given: Status,
  mayReplace: (state: Status['state']) => boolean = () => true,
): Promise<void> {
  const status = { ...given, description: fitted(given.description) };
  const isSettled = async (): Promise<true | undefined> => {
    const last = await api.readStatus(place);
    const isSame = last?.state === status.state && last.description === status.description;
    return (last && (isSame || !mayReplace(last.state))) || undefined;
  };
  if (!(await isSettled()))
    await api.requests.create<unknown>(() => api.createStatus(place, status), isSettled);
}

/** A check run where there are such, and otherwise a status. */
export function putCheck(api: ForgeApi, check: Check): Promise<void> {
  const { conclusion, title: description, url } = check;
  const state = conclusion === 'failure' ? 'failure' : 'success';
  return api.checkRuns?.put(check) ?? putStatus(api, check, { state, description, url });
}
