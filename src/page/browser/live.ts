import { useEffect, useState } from 'preact/hooks';

import type { FleetView, Start } from '../view.ts';

const ASK_EVERY = 3000;
const TIMEOUT = 20_000;

export interface Live {
  readonly view: FleetView;
  /** When the view was last known to be right, as an ISO time. */
  readonly at: string;
  readonly trouble?: 'signed-out' | 'no-answer' | undefined;
}

export function ask(path: string, headers: Record<string, string> = {}): Promise<Response> {
  return fetch(path, { headers, cache: 'no-store', signal: AbortSignal.timeout(TIMEOUT) });
}

/** Keeps the view up to date, for as long as someone can see the page. */
export function useLive({ view, at, isLive }: Start): Live {
  const [live, setLive] = useState<Live>({ view, at });
  useEffect(() => {
    let [etag, isAsking] = ['', false];
    const news = async (): Promise<Partial<Live>> => {
      const response = await ask('page/fleet', etag ? { 'if-none-match': etag } : {});
      if (response.status === 401) return { trouble: 'signed-out' };
      const checked = { at: new Date().toISOString(), trouble: undefined };
      if (response.status === 304) return checked;
      if (!response.ok) return { trouble: 'no-answer' };
      const fresh = (await response.json()) as FleetView;
      etag = response.headers.get('etag') ?? '';
      return { ...checked, view: fresh };
    };
    const update = (): void => {
      if (!isLive || isAsking || document.hidden) return;
      isAsking = true;
      void news()
        .catch((): Partial<Live> => ({ trouble: 'no-answer' }))
        .then((change) => setLive((before) => ({ ...before, ...change })))
        .finally(() => (isAsking = false));
    };
    const timer = setInterval(update, ASK_EVERY);
    document.addEventListener('visibilitychange', update);
    return () => {
      clearInterval(timer);
      document.removeEventListener('visibilitychange', update);
    };
  }, [isLive]);
  return live;
}
