import { createHmac } from 'node:crypto';

import { parseCookie, stringifySetCookie } from 'cookie';

import { hasSha256, sha256 } from '../../json.ts';
import { bearerOf, type HttpRequest } from '../http.ts';

// The cookie holds the time at which the session ends, signed with the status token. So the hub stores no sessions,
// the cookie does not reveal the token, and a new token ends them all.

const COOKIE = 'fermata_session';
const SESSION_SECONDS = 7 * 24 * 3600;

function sessionUntil(end: number, token: string): string {
  return `${end}.${createHmac('sha256', token).update(`fermata session ${end}`).digest('base64url')}`;
}

export function isToken(given: string | undefined, token: string): boolean {
  return token !== '' && hasSha256(given, sha256(token));
}

/** By the token itself, or by a session. */
export function mayRead(request: HttpRequest, token: string, now: number): boolean {
  const session = parseCookie(request.headers.cookie ?? '')[COOKIE];
  const end = Number.parseInt(session ?? '');
  return (
    isToken(bearerOf(request), token) ||
    (token !== '' && end > now && isToken(session, sessionUntil(end, token)))
  );
}

export function signInCookie(request: HttpRequest, token: string, now: number): string {
  return cookie(request, sessionUntil(now + SESSION_SECONDS * 1000, token), SESSION_SECONDS);
}

export function signOutCookie(request: HttpRequest): string {
  return cookie(request, '', 0);
}

/** The hub speaks plain HTTP behind a proxy, and it is the browser that says how it came. */
function cookie({ headers }: HttpRequest, value: string, maxAge: number): string {
  const secure = headers.origin?.startsWith('https:') === true || headers['x-forwarded-proto'] === 'https';
  return stringifySetCookie({ name: COOKIE, value, maxAge, secure, httpOnly: true, sameSite: 'lax' });
}
